"""What a coding agent runs. These modules import next to nothing, and exit 0 whatever happens."""
