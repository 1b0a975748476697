"""The user's own word on what is stored: edit, pin, merge, forget."""
