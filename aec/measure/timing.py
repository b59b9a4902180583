"""The canceller, and a bare filter in its shape, each keeping count of the CPU time that it uses."""

import sys
import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aec.canceller import EchoCanceller
from aec.errors import InputError
from aec.filters.choosing import named_filter
from aec.settings import LARGEST_SAMPLE, Settings

# Windows counts a thread's time in ticks of 16 ms, which is longer than a short run takes.
_clock = time.perf_counter if sys.platform == "win32" else time.thread_time


class TimedCanceller(EchoCanceller):
    cpu_s = 0.0

    def process(self, *, mic: ArrayLike, far: ArrayLike) -> NDArray[Any]:
        started = _clock()
        out = super().process(mic=mic, far=far)
        self.cpu_s += _clock() - started
        return out


class BareFilter:
    """One of the papers' filters with nothing around it, over the delays in `taps`. It takes `(frames, 1)` float32.

    Once it has diverged, it passes the mic on and its path is NaN.
    """

    latency = 0
    diverged = False
    cpu_s = 0.0

    def __init__(self, settings: Settings, taps: range, *, delta: float) -> None:
        self._filter = named_filter(settings.algorithm, len(taps), delta=delta, **settings.tuning)
        self._waiting: NDArray[np.float32] = np.zeros(taps.start, np.float32)  # the far end, until its first tap
        self._filter.process(self._waiting[:0], self._waiting[:0])  # compiling is not counted

    def process(self, *, mic: NDArray[np.float32], far: NDArray[np.float32]) -> NDArray[np.float32]:
        started = _clock()
        due, self._waiting = np.split(np.concatenate([self._waiting, far[:, 0]]), [len(far)])
        try:
            errors = self._filter.process(due, mic[:, 0])[:, None]
            self.diverged |= bool(np.abs(errors).max(initial=0) > LARGEST_SAMPLE)
        except InputError:
            self.diverged = True
        self.cpu_s += _clock() - started
        return mic if self.diverged else errors

    def echo_path(self) -> NDArray[np.float32]:
        return np.concatenate([np.zeros_like(self._waiting), self._filter.weights]) * (np.nan if self.diverged else 1)
