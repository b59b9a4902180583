"""Carries sound from one device's clock to another's."""

import math
from collections import deque

import numpy as np

from aec.live.resampler import Resampler
from aec.live.ring import Ring, Samples

MARGIN_S = 0.012  # over one block, which is what the slack loses at once when two clocks' ticks change order
MARGIN_STEP_S = 0.01  # each time that it runs dry,
MAX_MARGIN_S = 0.06
MARGIN_DECAY = 0.0005  # and back by this much a second
CONTENT_S = 0.011  # slack beyond the margin that is left alone, so that devices on one clock are not resampled
EXCESS_S = 0.030  # slack beyond the margin that is cut out rather than played off
CAPACITY_S = 0.5
SETTLING_S = 0.75  # streams that start one by one disturb each other
WINDOW_S = 0.5
WINDOWS = 3  # how long a late block is remembered
CORRECTION_S = 3.0  # its time constant
MAX_CORRECTION = 0.003  # five cents of pitch, and several times any real clock's error


class Bridge:
    """A jitter buffer that keeps its delay steady by resampling.

    The slack is what a read leaves in the buffer. Its recent minimum is delay that serves no purpose
    or, below the margin, a warning of running dry, and the writer's speed is trimmed in proportion.
    """

    def __init__(self, rate: int, channels: int) -> None:
        self.channels = channels
        self._rate = rate
        self._ring = Ring(round(CAPACITY_S * rate), channels)
        self._resampler = Resampler(rate, rate, channels)
        self._margin_s = MARGIN_S
        self._dry = True
        self._underruns = self._cuts = 0
        self._least_slack = math.inf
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
        if self._dry and len(resampled):
            self._ring.write(np.pad(resampled, ((round(MARGIN_S * self._rate), 0), (0, 0))))
            self._margin_s = min(MAX_MARGIN_S, self._margin_s + MARGIN_STEP_S * bool(self._underruns))
            self._dry = False
        else:
            self._ring.write(resampled)
        self._window_frames += len(frames)
        if self._window_frames >= WINDOW_S * self._rate:
            self._steer()

    def read_into(self, out: Samples) -> int:
        slack = self._ring.fill - len(out)
        self._least_slack = min(self._least_slack, slack)
        if slack < 0 and not self._dry:
            self._underruns += self._settled
            self._dry = True
        return self._ring.read_into(out)

    @property
    def _settled(self) -> bool:
        return self._ring.written > SETTLING_S * self._rate

    def _steer(self) -> None:
        self._slacks_s.append(min(self._least_slack, self._ring.fill) / self._rate)
        self._least_slack, self._window_frames = math.inf, 0
        self._margin_s = max(MARGIN_S, self._margin_s - MARGIN_DECAY * WINDOW_S)
        excess_s = min(self._slacks_s) - self._margin_s
        if excess_s > EXCESS_S:
            self._cut(keep=self._ring.fill - round(excess_s * self._rate))
        else:
            error_s = excess_s - min(max(excess_s, 0), CONTENT_S)
            self._speed = 1 + min(max(error_s / CORRECTION_S, -MAX_CORRECTION), MAX_CORRECTION)

    def _cut(self, *, keep: int) -> None:
        self._ring.discard(keep=keep)
        self._slacks_s.clear()
        self._speed = 1.0
        self._cuts += self._settled
