"""The buffer between an audio callback and the threads that serve it."""

import numpy as np

from aec.live.devices.device import Samples


class Ring:
    """A preallocated queue of frames for one writing and one reading thread.

    It needs no lock, because each counter has one author and moves only after the samples have.
    """

    def __init__(self, capacity: int, channels: int) -> None:
        self._frames = np.zeros((capacity, channels), np.float32)
        self._discarded = 0
        self._read = 0
        self.written = 0
        self.delivered = 0  # frames that were read rather than discarded
        self.capacity = capacity
        self.channels = channels

    @property
    def fill(self) -> int:
        return self.written - max(self._read, self._discarded)

    @property
    def space(self) -> int:
        return self.capacity - self.fill

    def write(self, *parts: Samples) -> bool:
        """Append arrays of one length side by side: all their frames, or none if they do not fit."""
        count = len(parts[0])
        if count > self.space:
            return False
        start = self.written % self.capacity
        before_wrap = min(count, self.capacity - start)
        channel = 0
        for part in parts:
            columns = slice(channel, channel + part.shape[1])
            self._frames[start : start + before_wrap, columns] = part[:before_wrap]
            self._frames[: count - before_wrap, columns] = part[before_wrap:]
            channel = columns.stop
        self.written += count
        return True

    def discard(self, keep: int = 0) -> None:
        """Have the reader skip all but the newest `keep` frames. This is the writer's call."""
        self._discarded = max(self._discarded, self.written - keep)

    def read_into(self, out: Samples) -> int:
        """Fill `out`, with silence where the ring runs short, and return how many frames were real."""
        position = max(self._read, self._discarded)
        count = min(len(out), self.written - position)
        start = position % self.capacity
        before_wrap = min(count, self.capacity - start)
        out[:before_wrap] = self._frames[start : start + before_wrap]
        out[before_wrap:count] = self._frames[: count - before_wrap]
        out[count:] = 0
        self._read = position + count
        self.delivered += count
        return count

    def read(self) -> Samples:
        """Take all that is waiting. This allocates, so it is not for a callback."""
        out = np.empty((self.fill, self.channels), np.float32)
        return out[: self.read_into(out)]
