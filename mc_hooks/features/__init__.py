"""What goes beyond the main job: a folder each, with its own SQL. None imports another."""
