"""A memory's rules. Every write is a change, and `apply` alone turns changes into rows."""
