"""Where an engine's output goes: to disk, to a program, to a meter."""
