"""Lining the far end up with its echo: delay, clock drift and sudden jumps."""
