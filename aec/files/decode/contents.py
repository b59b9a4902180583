"""What the decoders share: blocks of samples, and what a file holds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

BLOCK_FRAMES = 32_768  # long enough to hide Python's overhead, short enough to stay in the cache
CONVERT = "convert it to WAV, with ffmpeg for example"


@dataclass(frozen=True)
class Contents:
    rate: int
    channels: int
    frames: int
    subtype: str  # libsndfile's name for the encoding, or else the codec's
    missing_s: float  # of what the header promises


def silence(frames: int, channels: int) -> Iterator[Samples]:
    for start in range(0, frames, BLOCK_FRAMES):
        yield np.zeros((min(BLOCK_FRAMES, frames - start), channels), np.float32)
