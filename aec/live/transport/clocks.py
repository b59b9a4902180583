"""Pairs a microphone and a loudspeaker that run on two clocks, by when their sound arrives.

Sound can arrive late but never early, so the earliest arrival in a window tells when a stream's first frame would have
been taken: its origin. The far end is laid on the microphone's timeline so that the two origins agree. Their slow
parting is drift, which is resampled away, and so smoothly that the canceller can follow what is left. A step is lost
sound, and moves the far end at once.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from aec.canceller.timeline import Timeline
from aec.live.devices.device import Samples
from aec.live.transport.resampler import HALF_WIDTH, Resampler

PATIENCE_S = 0.06  # how long the microphone waits for a far end that is late
PAUSE_S = 0.1  # a stream that was away for so long may have lost sound
FIRST_WINDOW_S = 0.06  # after the start, or a pause
WINDOW_S = 0.5
MEMORY_WINDOWS = 480  # over which the drift is fitted
TELLING_DRIFT = 600e-6  # the fit waits until a step's worth of jitter looks like less than this
DRIFTED = 0.4  # of a step: origins that have parted by less are taken for one clock's, and nothing is resampled
RETURN_S = 200.0  # the time constant with which parted origins are brought together
SLEW = 25e-6  # the most that the speed changes in a second
MAX_DRIFT = 2000e-6
ASTRAY_S = 0.04  # too far to be brought back by resampling


class _Look(NamedTuple):
    time_s: float
    parted_s: float  # how far the origins would have parted without resampling


class TwoClocks:
    """Serves one thread.

    Args:
        step_s: the least jump of an origin that is taken for lost sound and not for jitter.
        backlog_s: the most of the microphone that is kept through a stall.
        lead_s: how long the far end takes at least, from its arrival here to the loudspeaker.
        grain: the far end is moved only by multiples of so many frames.
    """

    def __init__(
        self, rate: int, channels: int, *, step_s: float, backlog_s: float, lead_s: float = 0.0, grain: int = 1
    ) -> None:
        self.speed = 1.0
        self.dropped = 0  # frames of the microphone
        self._rate, self._grain, self._step_s = rate, grain, step_s
        self._resampler = Resampler(rate, rate, channels)
        self._channels, self._backlog, self._lead_s = channels, round(backlog_s * rate), lead_s
        self._drift = 0.0
        self._drifting = False
        self._mic_origin = self._far_origin = math.inf
        self.restart()

    def restart(self) -> None:
        """Both streams begin anew. What is known of their clocks is kept."""
        self._far = Timeline(self._channels)
        self._position = 0  # of the first frame that waits
        self._mic = np.zeros((HALF_WIDTH, 1), np.float32)  # the resampler delays the far end by as much
        self._mic_end, self._far_end = 0, 0
        self._mic_at = self._far_at = -math.inf
        self._looks: deque[_Look] = deque(maxlen=MEMORY_WINDOWS)
        self._parted_s = self._error_s = self._resampled_s = 0.0
        self._lose_track(math.inf)

    def add_mic(self, frames: Samples, now: float) -> None:
        if now - self._mic_at > PAUSE_S:
            self._lose_track(now)
        self._mic = np.concatenate([self._mic, frames])
        self._mic_end, self._mic_at = self._mic_end + len(frames), now
        self._mic_origin = min(self._mic_origin, now - self._mic_end / self._rate)
        if (excess := len(self._mic) - HALF_WIDTH - self._backlog) > 0:
            self._mic = self._mic[excess:]
            self._position += excess
            self.dropped += excess

    def add_far(self, frames: Samples, now: float) -> None:
        if now - self._far_at > PAUSE_S:
            self._lose_track(now)
        resampled = self._resampler.process(frames, self.speed)
        if self._far_at == -math.inf:  # a first guess, which loses none of it
            self._far_end = max(self._position, self._mic_end - len(frames) + round(self._lead_s * self._rate))
        self._far.forget(max(self._position, self._far_end - 2 * self._backlog))
        self._far.write(resampled, at=self._far_end)
        self._far_end, self._far_at = self._far_end + len(resampled), now
        self._resampled_s += len(frames) * (1 - 1 / self.speed) / self._rate
        self._far_origin = min(self._far_origin, now + self._lead_s - self._far_end / self._rate)
        if now >= self._window_end and self._mic_origin < math.inf:
            self._review(now)

    def take(self, least: int = 1) -> tuple[Samples, Samples] | None:
        """The microphone's frames whose far end has come, or is not worth waiting for, and that far end."""
        given_up = self._mic_end - self._far_end > PATIENCE_S * self._rate or self._far_at == -math.inf
        count = (self._mic_end if given_up else min(self._mic_end, self._far_end)) - self._position
        if count < least:
            return None
        mic, self._mic = self._mic[:count], self._mic[count:]
        self._position += count
        return mic, self._far.read(self._position - count, count)

    def _lose_track(self, now: float) -> None:
        self._tracking = False
        self._doubt_s = 0.0
        self._open_window(now + FIRST_WINDOW_S)

    def _open_window(self, end: float) -> None:
        self._window_end = end
        self._mic_origin = self._far_origin = math.inf

    def _review(self, now: float) -> None:
        error_s = self._mic_origin - self._far_origin  # by which the far end is laid down too late
        step_s, doubt_s = error_s - self._error_s, self._doubt_s
        self._open_window(now + WINDOW_S)
        self._doubt_s = 0.0
        if self._tracking and abs(step_s) <= self._step_s:
            self._parted_s += step_s + self._resampled_s
            self._error_s = error_s
            self._steer(_Look(now, self._parted_s))
            if abs(error_s) > ASTRAY_S:
                self._shift(error_s, leaving_s=0.0)
        elif self._tracking and step_s * doubt_s <= 0:
            self._doubt_s = step_s  # a busy machine can be late for a whole window, so wait for a second such step
            return
        else:
            if abs(step_s) > self._step_s or not self._looks:
                self._shift(error_s, leaving_s=self._error_s if self._looks else 0.0)
            self._parted_s += self._drift * (now - self._looks[-1].time_s) if self._looks else 0.0
            self._tracking = True
        self._resampled_s = 0.0

    def _shift(self, error_s: float, *, leaving_s: float) -> None:
        frames = round((error_s - leaving_s) * self._rate / self._grain) * self._grain
        self._far_end -= frames
        self._error_s = error_s - frames / self._rate

    def _steer(self, look: _Look) -> None:
        self._looks.append(look)
        span_s = look.time_s - self._looks[0].time_s
        if span_s * TELLING_DRIFT < self._step_s:
            return
        looks, lag = np.fromiter(self._looks, (float, 2)), 1 + len(self._looks) // 5
        times_s, parted_s = (looks[lag:] - looks[:-lag]).T
        drift = float(np.median(parted_s / times_s))  # a small step, or a server that settles, bends only a few slopes
        if abs(drift) * span_s > DRIFTED * self._step_s:
            self._drift, self._drifting = min(max(drift, -MAX_DRIFT), MAX_DRIFT), True
        if self._drifting or abs(self._error_s) > 2 * self._step_s:
            change = 1 + self._drift + self._error_s / RETURN_S - self.speed
            self.speed += min(max(change, -SLEW * WINDOW_S), SLEW * WINDOW_S)
