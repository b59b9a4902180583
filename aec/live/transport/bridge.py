"""Carries sound from one device's clock to another's."""

import math
import time
from collections.abc import Callable

import numpy as np

from aec.live.devices.device import BLOCK_S, Samples
from aec.live.transport.pace import CONTENT_S, Pace
from aec.live.transport.resampler import Resampler
from aec.live.transport.ring import Ring

MARGIN_S = BLOCK_S + 0.002  # a read may come just before the block that it needs next is written
EXCESS_S = 0.025  # slack beyond the margin that is cut out rather than played off
CAPACITY_S = 0.5
SETTLING_S = 0.75  # streams that start one by one disturb each other


class Bridge:
    """A jitter buffer that keeps its delay steady by resampling.

    The slack is what a read leaves in the buffer, plus what the writer has gathered since it last wrote,
    so it does not jump as the two clocks slide past each other.
    """

    def __init__(self, rate: int, channels: int, clock: Callable[[], float] = time.perf_counter) -> None:
        self.channels = channels
        self._rate = rate
        self._clock = clock
        self._ring = Ring(round(CAPACITY_S * rate), channels)
        self._resampler = Resampler(rate, rate, channels)
        self._pace = Pace(margin_s=MARGIN_S, excess_s=EXCESS_S)
        self._dry = True
        self._underruns = self._cuts = 0
        self._written_at = self._read_at = -math.inf

    @property
    def xruns(self) -> int:
        return self._underruns + self._cuts

    @property
    def delay_s(self) -> float:
        return self._ring.fill / self._rate

    def check(self) -> None:
        """A bridge has no thread that could fail."""

    def push(self, frames: Samples) -> None:
        if len(frames) > self._ring.space // 2:  # one side has stalled: only the newest sound is still of use
            frames = frames[-round(2 * MARGIN_S * self._rate) :]
            self._cut(keep=0)
        resampled = self._resampler.process(frames, self._pace.speed)
        previous, self._written_at = self._written_at, self._clock()
        if self._dry and len(resampled):
            self._restart(resampled, pause_s=self._written_at - previous)
        else:
            self._ring.write(resampled)
        self._pace.see(self.delay_s)
        if excess_s := self._pace.advance(len(frames) / self._rate):
            self._cut(keep=self._ring.fill - round(excess_s * self._rate))

    def read_into(self, out: Samples) -> int:
        self._read_at = self._clock()
        left_s = (self._ring.fill - len(out)) / self._rate
        self._pace.see(left_s + min(BLOCK_S, self._read_at - self._written_at))
        if left_s < 0 and not self._dry:
            self._underruns += self._settled
            self._dry = True
        return self._ring.read_into(out)

    @property
    def _settled(self) -> bool:
        return self._ring.written > SETTLING_S * self._rate

    def _restart(self, frames: Samples, *, pause_s: float) -> None:
        """Lead with enough silence for the next read to find the usual slack."""
        next_read_s = max(0.0, self._read_at + BLOCK_S - self._written_at)
        silence = round((MARGIN_S + 0.75 * CONTENT_S - next_read_s) * self._rate)
        self._ring.write(np.pad(frames, ((max(0, silence), 0), (0, 0))))
        if self._underruns:
            self._pace.ran_dry(self._written_at, pause_s=pause_s)
        self._pace.forget()
        self._dry = False

    def _cut(self, *, keep: int) -> None:
        self._ring.discard(keep=keep)
        self._pace.forget()
        self._cuts += self._settled
