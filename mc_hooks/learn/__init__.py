"""From a transcript to memories: capture, which needs no model, and then extraction."""
