"""Cancelling a recording with knowledge of what comes next, by letting a canceller hear its hard moments twice.

A canceller is at its worst while it learns: at the far end's first sound, and after the echo has changed. So its output
is held back. Once it has learned, it is wound back to where the trouble began and hears that passage again, and the
second result replaces the first, except where the first knew the echo, heard no voice and left much less.
"""
