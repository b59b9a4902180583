"""The network in torch, its optimiser, and its file of weights."""
