"""Pairs a microphone and loudspeakers that run on clocks of their own, by when their sound arrives.

Sound can arrive late but never early, so the earliest arrival in a window tells when a stream's first frame would have
been taken: its origin. The far end is laid on the microphone's timeline so that the two origins agree. Their slow
parting is drift, which is resampled away, and so smoothly that the canceller can follow what is left. A step is lost
sound, and moves the far end at once. At a large one the microphone waits for the move, so no sound is paired wrongly.
"""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from aec.kernels.jit import entry, specialise
from aec.kernels.pinning import Table, pin, unpin
from aec.live.devices.device import Samples
from aec.live.transport.pairing import PAUSE_S, add_far, add_mic, new_pairing, take

WINDOW_S = 0.5
MEMORY_WINDOWS = 480  # over which the drift is fitted
TELLING_DRIFT = 600e-6  # the fit waits until a step's worth of jitter looks like less than this
DRIFTED = 0.4  # of a step: origins that have parted by less are taken for one clock's, and nothing is resampled
RETURN_S = 200.0  # the time constant with which parted origins are brought together
SLEW = 25e-6  # the most that the speed changes in a second
MAX_DRIFT = 2000e-6
SKEW = 4  # steps by which one stream must fall behind the other for the microphone to wait for a verdict
ASTRAY_S = 0.04  # too far to be brought back by resampling


class _Look(NamedTuple):
    time_s: float
    parted_s: float  # how far the origins would have parted without resampling


class Clocks:
    """Steers a `Pairing`, which its owner feeds. Serves one thread.

    Args:
        channels: of each of the `speakers`.
        step_s: the least jump of an origin that is taken for lost sound and not for jitter.
        backlog_s: the most of the microphone that is kept through a stall.
        lead_s: how long the far end takes at least, from its arrival here to the loudspeaker.
        grain: the far end is moved only by multiples of so many frames.
    """

    def __init__(
        self,
        rate: int,
        channels: int,
        *,
        step_s: float,
        backlog_s: float,
        speakers: int = 1,
        lead_s: float = 0.0,
        grain: int = 1,
    ) -> None:
        backlog = round(backlog_s * rate)
        self.pairing = new_pairing(rate, speakers, channels, backlog=backlog, lead_s=lead_s, most_skew_s=SKEW * step_s)
        fars = zip(self.pairing.fars, self.pairing.far_rings, strict=True)
        self._followers = [_Follower(far, ring, rate, step_s=step_s, grain=grain) for far, ring in fars]

    @property
    def dropped(self) -> int:
        """Frames of the microphone."""
        return int(self.pairing.mic["dropped"])

    @property
    def searching(self) -> bool:
        """Whether a first window is open, at whose end a review is urgent."""
        now = float(self.pairing.mic["at"])
        return any(not far["tracking"] and abs(now - float(far["at"])) < PAUSE_S for far in self.pairing.fars)

    def restart(self) -> None:
        """All streams begin anew. What is known of their clocks is kept."""
        mic = self.pairing.mic
        mic.taken, mic.end, mic.at = 0, 0, -math.inf
        self.pairing.mic_ring.fill(0)
        for follower in self._followers:
            follower.restart()

    def review(self) -> None:
        """Call this several times a second."""
        for follower in self._followers:
            follower.review(taken=int(self.pairing.mic["taken"]))


class FedClocks(Clocks):
    """For streams whose sound comes to Python as arrays."""

    def __init__(self, rate: int, channels: int, **options: Any) -> None:
        super().__init__(rate, channels, **options)
        self._pinned = pin(self.pairing)
        self._mic = np.zeros((len(self.pairing.mic_ring), 1), np.float32)
        self._far = np.zeros((len(self._mic), channels * len(self._followers)), np.float32)
        self._add = specialise(_add, *self._pinned, 0, self._mic, 0.0)
        self._take = specialise(_take, *self._pinned, self._mic, self._far)

    def add_mic(self, frames: Samples, now: float) -> None:
        self._add(*self._pinned, -1, np.ascontiguousarray(frames, np.float32), now)

    def add_far(self, frames: Samples, now: float, speaker: int = 0) -> None:
        self._add(*self._pinned, speaker, np.ascontiguousarray(frames, np.float32), now)
        self.review()

    def take(self) -> tuple[Samples, Samples]:
        """The microphone's frames that are ready, if any, and their far end. Both hold until the next call."""
        count = self._take(*self._pinned, self._mic, self._far)
        return self._mic[:count], self._far[:count]


@entry
def _add(table: Table, kind: Any, speaker: int, frames: Samples, now: float) -> None:
    if speaker < 0:
        add_mic(unpin(table, kind), frames, now)
    else:
        add_far(unpin(table, kind), speaker, frames, now)


@entry
def _take(table: Table, kind: Any, mic: Samples, far: Samples) -> int:
    return take(unpin(table, kind), 1, mic, far)


class _Follower:
    """Keeps one loudspeaker in step with the microphone, through its record in the pairing."""

    def __init__(self, far: Any, ring: Samples, rate: int, *, step_s: float, grain: int) -> None:
        self._far, self._ring, self._rate, self._grain, self._step_s = far, ring, rate, grain, step_s
        self._drift = 0.0
        self._drifting = False
        self._looks: deque[_Look] = deque(maxlen=MEMORY_WINDOWS)
        self.restart()

    def restart(self) -> None:
        far = self._far
        far.end, far.at, far.error_s, far.resampled_s, far.window_end = 0, -math.inf, 0.0, 0.0, math.inf
        far.tracking, far.verdict_at = False, math.inf
        self._ring.fill(0)
        self._looks.clear()
        self._parted_s = self._doubt_s = 0.0

    def review(self, *, taken: int) -> None:
        far = self._far
        if (now := float(far["at"])) < far["window_end"] or far["mic_origin"] == math.inf:
            return
        error_s, known_s = float(far["mic_origin"] - far["origin"]), float(far["error_s"])
        step_s, doubt_s, tracking = error_s - known_s, self._doubt_s, far["tracking"]
        far["window_end"], far["origin"], far["mic_origin"] = now + WINDOW_S, math.inf, math.inf
        self._doubt_s = 0.0
        if tracking and abs(step_s) <= self._step_s:
            self._parted_s += step_s + float(far["resampled_s"])
            far["error_s"] = error_s
            self._steer(_Look(now, self._parted_s), error_s)
            if abs(error_s) > ASTRAY_S:
                self._shift(error_s, taken, leaving_s=0.0)
        elif tracking and step_s * doubt_s <= 0:
            self._doubt_s = step_s  # a busy machine can be late for a whole window, so wait for a second such step
            return
        else:
            if abs(step_s) > self._step_s or not self._looks:
                self._shift(error_s, taken, leaving_s=known_s if self._looks else 0.0)
            self._parted_s += self._drift * (now - self._looks[-1].time_s) if self._looks else 0.0
            far["tracking"] = True
        far["resampled_s"] = 0.0

    def _shift(self, error_s: float, taken: int, *, leaving_s: float) -> None:
        """Move all of the far end that has not been `taken` yet. What it has lost becomes silence."""
        frames = round((error_s - leaving_s) * self._rate / self._grain) * self._grain
        self._far["end"] -= frames
        self._far["error_s"] = error_s - frames / self._rate
        self._ring[:] = np.roll(self._ring, -frames, axis=0)
        self._ring[(taken + np.arange(min(-frames, len(self._ring)))) % len(self._ring)] = 0

    def _steer(self, look: _Look, error_s: float) -> None:
        self._looks.append(look)
        span_s = look.time_s - self._looks[0].time_s
        if span_s * TELLING_DRIFT < self._step_s:
            return
        looks, lag = np.fromiter(self._looks, (float, 2)), 1 + len(self._looks) // 5
        times_s, parted_s = (looks[lag:] - looks[:-lag]).T
        drift = float(np.median(parted_s / times_s))  # a small step, or a server that settles, bends only a few slopes
        if abs(drift) * span_s > DRIFTED * self._step_s:
            self._drift, self._drifting = min(max(drift, -MAX_DRIFT), MAX_DRIFT), True
        if self._drifting or abs(error_s) > 2 * self._step_s:
            change = 1 + self._drift + error_s / RETURN_S - self._far["speed"]
            self._far["speed"] += min(max(change, -SLEW * WINDOW_S), SLEW * WINDOW_S)
