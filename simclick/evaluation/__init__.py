"""Ways to evaluate a candidate ranker against the live one. Nothing here sees the truth."""
