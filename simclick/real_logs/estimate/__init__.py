"""``simclick estimate``: the examination curve and relevance in a log."""
