"""Stale and conflicting memories, and moving one into an instruction file."""
