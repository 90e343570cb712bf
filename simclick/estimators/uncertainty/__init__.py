"""Intervals, resampling and tests that estimators share."""
