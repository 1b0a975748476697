"""From windows to memories: the prompt, the call, the reply, and what is learned from it."""
