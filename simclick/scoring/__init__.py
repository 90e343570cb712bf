"""Scores against the truth: metrics of a ranking, estimands, and each estimator's error."""
