"""The cleaned sound that a program has yet to read."""

import threading
from collections import deque

import numpy as np
from numpy.typing import NDArray

from aec.live.engine.engine import Signals
from aec.live.transport.resampler import Resampler

UNREAD_S = 30.0  # the most that is kept for a program that is not reading


class Inbox:
    """Cuts it into blocks at the program's rate. When it is full the oldest block gives way."""

    def __init__(self, device_rate: int, rate: int, block_frames: int) -> None:
        self.xruns = 0
        self._resampler = Resampler(device_rate, rate, 1)
        self._size = block_frames
        self._rest = np.zeros(0, np.float32)
        self._blocks: deque[NDArray[np.float32]] = deque(maxlen=round(UNREAD_S * rate / block_frames))
        self._overflowing = False
        self._arrival = threading.Condition()

    def receive(self, block: Signals) -> None:
        self._rest = np.concatenate([self._rest, self._resampler.process(block.out)[:, 0]])
        with self._arrival:
            while len(self._rest) >= self._size:
                full = len(self._blocks) == self._blocks.maxlen
                self.xruns += full and not self._overflowing
                self._overflowing = full
                self._blocks.append(self._rest[: self._size])
                self._rest = self._rest[self._size :]
                self._arrival.notify_all()

    def take(self) -> NDArray[np.float32] | None:
        with self._arrival:
            return self._blocks.popleft() if self._blocks else None

    def wait(self, timeout_s: float) -> None:
        with self._arrival:
            self._arrival.wait_for(lambda: self._blocks, timeout_s)

    def check(self) -> None:
        """An inbox has no thread that could fail."""
