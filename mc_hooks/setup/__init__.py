"""Putting mc-hooks on a machine, and saying how it is doing there."""
