"""How much masking finds, what it takes by mistake, and how fast it is."""
