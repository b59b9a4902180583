"""A WAV file that is valid at every moment. libsndfile writes the sizes only when it closes a file."""

import struct
from pathlib import Path

import numpy as np

from aec.live.devices.device import Samples

SAMPLE_BYTES = 3  # plain 24-bit PCM holds all that a sound card gives, and every reader takes it
FULL_SCALE = 1 << 23
RIFF_LIMIT = 0xFFFFFFFF
_HEADER = struct.Struct("<4sI4s 4sIQQQI 4sIHHIIHH 4sI")


class GrowingWav:
    """Rewrites its header after each block. Past 4 GiB a spare chunk turns it into RF64 (EBU Tech 3306)."""

    def __init__(self, path: Path, *, rate: int, channels: int) -> None:
        self.frames = 0
        self._rate = rate
        self._channels = channels
        self._frame_bytes = SAMPLE_BYTES * channels
        self._file = path.open("wb", buffering=0)

    def write(self, block: Samples) -> None:
        """On `OSError` the file is left as it was."""
        levels = np.clip(np.rint(block * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype("<i4", order="C")
        data = memoryview(levels.view(np.uint8).reshape(-1, 4)[:, :SAMPLE_BYTES].tobytes())
        self._file.seek(_HEADER.size + self.frames * self._frame_bytes)
        while data:
            data = data[self._file.write(data) :]
        self.frames += len(block)
        self._write_header()

    def close(self, frames: int) -> None:
        """End the file after that many frames."""
        with self._file:
            self.frames = frames
            self._write_header()

    def _write_header(self) -> None:
        data = self.frames * self._frame_bytes
        size = _HEADER.size + data + data % 2  # chunks are padded to an even length
        self._file.truncate(size)
        large = size - 8 > RIFF_LIMIT
        riff = (b"RF64", RIFF_LIMIT) if large else (b"RIFF", size - 8)
        spare = (b"ds64", 28, size - 8, data, self.frames, 0) if large else (b"JUNK", 28, 0, 0, 0, 0)
        layout = (self._channels, self._rate, self._rate * self._frame_bytes, self._frame_bytes, 8 * SAMPLE_BYTES)
        self._file.seek(0)
        self._file.write(
            _HEADER.pack(*riff, b"WAVE", *spare, b"fmt ", 16, 1, *layout, b"data", RIFF_LIMIT if large else data)
        )
