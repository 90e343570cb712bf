"""``simclick calibrate``: a simulated twin of a log."""
