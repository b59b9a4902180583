"""An echo-free microphone for call apps."""
