"""Lining a far file up with its echo in a mic file. `survey.py` runs the steps, and is the place to start."""
