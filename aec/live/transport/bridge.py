"""Carries sound from one device's clock to another's."""

import math
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from aec.live.devices.device import BLOCK_S, Samples
from aec.live.transport.resampler import Resampler
from aec.live.transport.ring import Ring

MARGIN_S = BLOCK_S + 0.002  # a read may come just before the block that it needs next is written
MARGIN_STEP_S = 0.01  # the margin grows when a hiccup runs the bridge dry,
MARGIN_MEMORY_S = 120.0  # and shrinks this slowly, so that a regular hiccup seldom makes a gap
MAX_MARGIN_S = 0.06
INCIDENT_S = 2.0  # one upset makes several gaps in a row
CONTENT_S = 0.004  # slack beyond the margin that is left alone, so that devices on one clock are not resampled
EXCESS_S = 0.025  # slack beyond the margin that is cut out rather than played off
CAPACITY_S = 0.5
SETTLING_S = 0.75  # streams that start one by one disturb each other
WINDOW_S = 0.5
WINDOWS = 3  # how long a late block is remembered
CORRECTION_S = 2.5  # its time constant
MAX_CORRECTION = 0.003  # five cents of pitch, and several times any real clock's error


class Bridge:
    """A jitter buffer that keeps its delay steady by resampling.

    The slack is what a read leaves in the buffer, plus what the writer has gathered since it last wrote,
    so it does not jump as the two clocks slide past each other. Its recent minimum is delay that serves no
    purpose or, below the margin, a warning of running dry, and the writer's speed is trimmed in proportion.
    """

    def __init__(self, rate: int, channels: int, clock: Callable[[], float] = time.perf_counter) -> None:
        self.channels = channels
        self._rate = rate
        self._clock = clock
        self._ring = Ring(round(CAPACITY_S * rate), channels)
        self._resampler = Resampler(rate, rate, channels)
        self._margin_s = MARGIN_S
        self._dry = True
        self._underruns = self._cuts = 0
        self._written_at = self._read_at = self._grown_at = -math.inf
        self._least_slack_s = math.inf
        self._slacks_s: deque[float] = deque(maxlen=WINDOWS)
        self._window_frames = 0
        self._speed = 1.0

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
        resampled = self._resampler.process(frames, self._speed)
        previous, self._written_at = self._written_at, self._clock()
        if self._dry and len(resampled):
            self._restart(resampled, pause_s=self._written_at - previous)
        else:
            self._ring.write(resampled)
        self._window_frames += len(frames)
        if self._window_frames >= WINDOW_S * self._rate:
            self._steer()

    def read_into(self, out: Samples) -> int:
        self._read_at = self._clock()
        left_s = (self._ring.fill - len(out)) / self._rate
        self._least_slack_s = min(self._least_slack_s, left_s + min(BLOCK_S, self._read_at - self._written_at))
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
        # No margin would have covered a longer pause, so it is no reason for more delay.
        if self._underruns and pause_s < MAX_MARGIN_S and self._written_at - self._grown_at > INCIDENT_S:
            self._margin_s = min(MAX_MARGIN_S, self._margin_s + MARGIN_STEP_S)
            self._grown_at = self._written_at
        self._least_slack_s, self._dry = math.inf, False

    def _steer(self) -> None:
        self._slacks_s.append(min(self._least_slack_s, self.delay_s))
        self._least_slack_s, self._window_frames = math.inf, 0
        self._margin_s -= (self._margin_s - MARGIN_S) * WINDOW_S / MARGIN_MEMORY_S
        excess_s = min(self._slacks_s) - self._margin_s
        if excess_s > EXCESS_S:
            self._cut(keep=self._ring.fill - round((excess_s - CONTENT_S / 2) * self._rate))
        else:
            error_s = excess_s - min(max(excess_s, 0), CONTENT_S)
            self._speed = 1 + min(max(error_s / CORRECTION_S, -MAX_CORRECTION), MAX_CORRECTION)

    def _cut(self, *, keep: int) -> None:
        self._ring.discard(keep=keep)
        self._slacks_s.clear()
        self._speed = 1.0
        self._cuts += self._settled
