"""The canceller at work on a running device."""
