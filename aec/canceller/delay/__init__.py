"""Where is the echo? `locator.py` decides, from the evidence that the other files gather."""
