"""What has been sent, laid where it is expected to play."""

import math

import numpy as np
import soxr

from aec.canceller.timeline import Frames, Timeline

GRACE_S = 0.1  # sound that comes this late still follows on, since the receiver has a buffer
OVERRUN_S = 0.2  # the receiver may play on this long after an interruption, by jitter and unnoticed losses
LEAD_IN_S, AUDIBLE = 2, 0.03  # a turn's first sound has this share of the peak of its first seconds
EDGE_S = 0.02  # how far the resampler's filter reaches


class Outbox:
    """Each chunk is resampled together with the end of the last, so there is no seam and nothing is held back."""

    def __init__(self, rate: int, channels: int) -> None:
        self.timeline = Timeline(channels)
        self._rate = rate
        self._open = False  # whether more sound would follow on from the timeline's end
        self._interrupted = False
        self._tail: list[Frames] = []  # the last that was added, at its own rate
        self._tail_rate, self._tail_at = rate, 0

    def follows_on(self, now: int) -> bool:
        """Whether more sound would be played right after the last, and not open a turn."""
        return self._open and self.timeline.end >= now - GRACE_S * self._rate

    def add(self, frames: Frames, rate: int, now: int) -> int:
        """Return where the new sound starts."""
        if not self.follows_on(now):
            self._open = True
            self._start_run(rate, at=now)
            self.timeline.write(frames[:0], now)
        elif rate != self._tail_rate:
            self._start_run(rate, at=self.timeline.end)
        self._interrupted, start = False, self.timeline.end
        if rate == self._rate:
            self.timeline.write(frames, start)
            return start
        joined = np.concatenate([*self._tail, frames])
        edge = round(EDGE_S * self._rate)
        settled = max(0, start - edge - self._tail_at)
        self.timeline.write(soxr.resample(joined, rate, self._rate)[settled:], self._tail_at + settled)
        in_common = math.gcd(rate, self._rate)  # instants a second at which both rates have a sample
        spent = max(0, int((len(joined) / rate - 2 * EDGE_S) * in_common))
        self._tail = [joined[spent * rate // in_common :].copy()]
        self._tail_at += spent * self._rate // in_common
        return start

    def silence_from(self, start: int) -> int:
        """The frames from there until the first sound that would be heard as such."""
        peaks = np.abs(self.timeline.read(start, LEAD_IN_S * self._rate)).max(axis=1)
        return int(np.argmax(peaks >= AUDIBLE * peaks.max()))

    def queued(self, now: int) -> int:
        return 0 if self._interrupted else max(0, self.timeline.end - now)

    def cut(self, now: int) -> int:
        """Return the frames that were still queued."""
        queued, self._interrupted = self.queued(now), True
        if (end := now + round(OVERRUN_S * self._rate)) < self.timeline.end:
            self.timeline.write(self.timeline.read(end, 0), end)
            self._open = False
        return queued

    def _start_run(self, rate: int, at: int) -> None:
        self._tail, self._tail_rate, self._tail_at = [], rate, at
