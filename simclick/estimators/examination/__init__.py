"""Estimators of the examination curve, and checks of it that need no truth."""
