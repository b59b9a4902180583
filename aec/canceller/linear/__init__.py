"""The linear stage: a model of the echo path, and the echo that it predicts."""
