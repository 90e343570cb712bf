"""Offline evaluation: from the clicks that the live ranker logged."""
