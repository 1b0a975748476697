"""Sources of events, and the timelines of the entities that they are about."""
