"""Bringing memories back. All but `search` and `study` is on the hooks' path: keep it light."""
