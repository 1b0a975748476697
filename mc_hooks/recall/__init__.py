"""Bringing memories back. All but `search` is on the hooks' path: keep it light."""
