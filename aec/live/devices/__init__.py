"""Sound cards, real and simulated."""
