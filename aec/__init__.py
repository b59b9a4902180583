"""A real-time acoustic echo canceller."""
