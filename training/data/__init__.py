"""The recorded audio: where it comes from, and the folder that it is decoded into."""
