"""Online evaluation: A/B tests and interleaving."""
