"""``simclick plan``: sizing a randomisation experiment."""
