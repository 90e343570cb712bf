"""Readers of click logs. ``read`` picks the layout, and ``assemble`` builds the one kind of log."""
