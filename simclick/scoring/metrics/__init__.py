"""The metrics that fill the columns of `cycles`: the base class, ranking quality, and effects of the loop."""
