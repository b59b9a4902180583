"""Trains the suppressor's two networks. See docs/suppressor.md."""
