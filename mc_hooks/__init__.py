"""Long-term memory for Claude Code. Every hook imports this file, so it stays empty."""
