"""A guided test of a microphone and a loudspeaker."""
