"""``simclick export``: judgments and training files."""
