"""Pairs a far end and a microphone that arrive apart, each at its own pace."""

from collections import deque

import numpy as np
from numpy.typing import NDArray


class Pairing:
    """The far end, laid out on the microphone's timeline, which is counted in frames. Where nothing lies is silence.

    It serves one thread at a time, keeps the arrays that it is given, and leaves it to its user to bound `queued`.
    """

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self.position = 0  # the next frame of the microphone
        self._end = 0
        self._pieces: deque[tuple[int, NDArray[np.float32]]] = deque()  # each with the frame at which it starts

    @property
    def queued(self) -> int:
        """How many frames of the microphone can come before the far end runs out."""
        return max(0, self._end - self.position)

    def put(self, far: NDArray[np.float32], *, at: int | None = None) -> None:
        """Lay `(n, channels)` frames down after those that are queued, or from frame `at`.

        What would fall on the past, or on frames that are queued already, is dropped.
        """
        free = self.position + self.queued
        start = free if at is None else at
        far = far[max(0, free - start) :]
        if len(far):
            self._pieces.append((max(start, free), far))
            self._end = max(start, free) + len(far)

    def take(self, count: int) -> NDArray[np.float32]:
        """What played during the microphone's next `count` frames."""
        out = np.zeros((count, self.channels), np.float32)
        for start, far in self._pieces:
            offset = start - self.position
            if offset >= count:
                break
            part = far[max(0, -offset) : count - offset]
            out[max(0, offset) : max(0, offset) + len(part)] = part
        self.skip(count)
        return out

    def skip(self, count: int) -> None:
        """The microphone has lost so many frames, while the far end played on."""
        self.position += count
        while self._pieces and self._pieces[0][0] + len(self._pieces[0][1]) <= self.position:
            self._pieces.popleft()

    def clear(self) -> None:
        """What is queued will not be played."""
        self._pieces.clear()
        self._end = self.position
