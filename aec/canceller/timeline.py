"""The far end laid along the microphone's clock, for when the two arrive apart."""

import numpy as np
from numpy.typing import NDArray

Frames = NDArray[np.float32]  # (frames, channels)


class Timeline:
    """Sound at absolute positions, counted in frames. Whatever was never written, or is forgotten, is silence."""

    def __init__(self, channels: int) -> None:
        self.end = 0  # just past the last frame that was written
        self._start = 0  # of what is kept
        self._origin = 0  # the position of the buffer's first frame
        self._buffer = np.zeros((0, channels), np.float32)

    def write(self, frames: Frames, at: int) -> None:
        """Replace all that lies at `at` or later. So writing no frames cuts the sound off there."""
        if at <= self._start or self.end <= self._start:
            self._origin = self._start = self.end = at
        self.end = min(self.end, at)
        if at + len(frames) - self._origin > len(self._buffer):
            self._move_to_new_buffer(at + len(frames))
        self._span(self.end, at)[:] = 0
        self.end = at + len(frames)
        self._span(at, self.end)[:] = frames

    def read(self, start: int, count: int) -> Frames:
        frames = np.zeros((count, self._buffer.shape[1]), np.float32)
        first, last = max(start, self._start), min(start + count, self.end)
        if first < last:
            frames[first - start : last - start] = self._span(first, last)
        return frames

    def forget(self, before: int) -> None:
        self._start = max(self._start, min(before, self.end))

    def _span(self, first: int, last: int) -> Frames:
        return self._buffer[first - self._origin : last - self._origin]

    def _move_to_new_buffer(self, end: int) -> None:
        """It has as much room again as is needed, so that each frame is moved about once."""
        kept = self._span(self._start, self.end)
        self._buffer = np.empty((2 * (end - self._start), kept.shape[1]), np.float32)
        self._buffer[: len(kept)] = kept
        self._origin = self._start
