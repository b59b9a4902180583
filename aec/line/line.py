"""The canceller for programs at the other end of a network."""

import logging
import math
import threading
from dataclasses import replace
from numbers import Real
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aec import samples
from aec.canceller.canceller import EchoCanceller, Stats
from aec.errors import InputError
from aec.line.follower import Follower
from aec.line.outbox import Outbox
from aec.samples import Bytes
from aec.settings import MAX_RATE, MIN_RATE, require_between

MAX_QUEUED_S = 600
HISTORY_S = 10.0  # before the echo: a search, a replay and the longest echo path, with room to spare
PIECE_S = 0.02  # the usual packet; a longer chunk may hide a loss between any two
STAMP_ERROR_S = 0.002  # stamps in whole milliseconds are this far from exact
LATEST_S = 2.0  # a stamp from longer ago means that the stamps have wrapped or restarted
STAMPS_ON_TRIAL = 25  # if none of the first so many follows on from the last, they are not in seconds


class Line:
    """Cancels the echo of sound that is sent ahead in bursts, in sound that comes back in packets.

    Its clock is the microphone's samples, never the wall's. Any thread may call its methods, and none waits for sound.

    Args:
        sample_rate: of the microphone, and of sent sound unless `send` is told otherwise.
        options: as for `EchoCanceller`.
    """

    def __init__(self, sample_rate: int = 8_000, **options: Any) -> None:
        self._canceller = EchoCanceller(sample_rate, **options)
        self.sample_rate = int(sample_rate)
        self._outbox = Outbox(self.sample_rate, self._canceller.settings.far_channels)
        self._follower = Follower(self._canceller, self._outbox)
        self._next_stamp: int | None = None  # of the sample after the newest
        self._stamps_on_trial = STAMPS_ON_TRIAL
        self._lock = threading.Lock()

    @property
    def latency(self) -> int:
        """The samples by which what `receive` returns trails what it is given."""
        return self._canceller.latency

    @property
    def queued_s(self) -> float:
        """How much is still to be played."""
        with self._lock:
            return self._outbox.queued(self._follower.now) / self.sample_rate

    @property
    def stats(self) -> Stats:
        """As for `EchoCanceller`. `delay_ms` is the whole round trip, and `far_talking` goes by the echo's time."""
        with self._lock:
            stats, lag_ms = self._canceller.stats, 1000 * self._follower.lag / self.sample_rate
        return stats if stats.delay_ms is None else replace(stats, delay_ms=max(0.0, stats.delay_ms + lag_ms))

    def send(self, far: ArrayLike | Bytes, *, sample_rate: int | None = None) -> None:
        """Queue a copy of what goes to the other side, which plays it in real time after what is already queued."""
        rate = self.sample_rate if sample_rate is None else sample_rate
        require_between("sample_rate", rate, MIN_RATE, MAX_RATE, whole=True)
        channels = self._canceller.settings.far_channels
        frames = samples.checked_frames("far", samples.as_array("far", far, channels))
        if frames.shape[1] != channels:
            raise InputError(f"far has {frames.shape[1]} channels, but far_channels is {channels}; frames come first")
        with self._lock:
            if self._outbox.queued(self._follower.now) / self.sample_rate + len(frames) / rate > MAX_QUEUED_S:
                raise InputError(f"at most {MAX_QUEUED_S} s can be queued, and only `receive` plays the queue")
            if len(frames):
                self._follower.notice_sent(self._outbox.add(frames, int(rate), self._follower.now))

    def interrupt(self) -> float:
        """Say that what is still queued will not be played, and return its length in seconds."""
        with self._lock:
            return self._outbox.cut(self._follower.now) / self.sample_rate

    @overload
    def receive(self, mic: Bytes, timestamp_s: float | None = None) -> bytes: ...

    @overload
    def receive(self, mic: NDArray[Any], timestamp_s: float | None = None) -> NDArray[Any]: ...

    def receive(self, mic: NDArray[Any] | Bytes, timestamp_s: float | None = None) -> NDArray[Any] | bytes:
        """Return as many samples of the same type, without the echo and `latency` samples late.

        `timestamp_s` is when the first sample was recorded, from any origin. A jump in it is lost sound.
        """
        original = samples.as_array("mic", mic)
        frames = samples.checked_frames("mic", original)
        if frames.shape[1] != 1:
            raise InputError(f"mic must have one channel, not {frames.shape[1]}; frames come first")
        if timestamp_s is not None and not (isinstance(timestamp_s, Real) and math.isfinite(timestamp_s)):
            raise InputError(f"timestamp_s must be a number of seconds or None, not {timestamp_s!r}")
        with self._lock:
            cleaned = self._clean(frames[:, 0], self._lateness(timestamp_s, len(frames)))
        out = samples.like(cleaned[:, None], original)
        return out.tobytes() if isinstance(mic, Bytes) else out

    def _lateness(self, timestamp_s: float | None, count: int) -> int:
        """Move the clock past lost sound, and return by how many samples the chunk starts before the clock."""
        if timestamp_s is None:
            if self._next_stamp is not None:
                self._next_stamp += count
            return 0
        stamp = round(timestamp_s * self.sample_rate)
        if self._next_stamp is not None and self._stamps_on_trial:
            self._try_stamp(follows_on=abs(self._next_stamp - stamp) < STAMP_ERROR_S * self.sample_rate)
        if self._next_stamp is None or self._next_stamp - stamp > LATEST_S * self.sample_rate:
            self._next_stamp = stamp
        late = self._next_stamp - stamp
        if abs(late) < STAMP_ERROR_S * self.sample_rate:
            late = 0
        self._next_stamp += max(0, count - late)
        self._follower.now += max(0, -late)
        return max(0, late)

    def _try_stamp(self, *, follows_on: bool) -> None:
        """It takes no more than a warning, since a muted caller's rare packets look the same."""
        self._stamps_on_trial = 0 if follows_on else self._stamps_on_trial - 1
        if not (follows_on or self._stamps_on_trial):
            logging.getLogger("aec").warning(
                "Warning: no timestamp_s follows on from the last, so the echo stays. Give seconds, or None."
            )

    def _clean(self, mic: NDArray[np.float32], late: int) -> NDArray[np.float32]:
        out, size = np.empty_like(mic), round(PIECE_S * self.sample_rate)
        for start in range(0, len(mic), size):
            piece = mic[start : start + size]
            out[start : start + size] = self._follower.process(piece, late)
            late = max(0, late - len(piece))
        now = self._follower.now
        self._outbox.timeline.forget(min(now, now - self._follower.lag) - round(HISTORY_S * self.sample_rate))
        return out
