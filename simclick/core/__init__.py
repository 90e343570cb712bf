"""What every layer builds on: arrays, files, addressed randomness, settings and plain statistics."""
