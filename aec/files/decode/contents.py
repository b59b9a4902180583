"""What a decoder says of a file."""

from dataclasses import dataclass

CONVERT = "convert it to WAV, with ffmpeg for example"


@dataclass(frozen=True)
class Contents:
    rate: int
    channels: int
    frames: int
    subtype: str  # libsndfile's name for the encoding, or else the codec's
    missing_s: float  # of what the header promises
