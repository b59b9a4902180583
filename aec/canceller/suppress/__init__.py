"""The residual suppressor: a small learned model that turns down what the filter left of the echo."""
