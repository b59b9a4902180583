"""A canceller that keeps count of the CPU time it uses."""

import time
from typing import Any

from numpy.typing import ArrayLike, NDArray

from aec.canceller import EchoCanceller


class TimedCanceller(EchoCanceller):
    cpu_s = 0.0

    def process(self, *, mic: ArrayLike, far: ArrayLike) -> NDArray[Any]:
        started = time.thread_time()
        out = super().process(mic=mic, far=far)
        self.cpu_s += time.thread_time() - started
        return out
