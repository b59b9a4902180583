"""The two libraries that decode audio, behind one interface. `choice.py` says which reads what."""
