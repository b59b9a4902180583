"""The canceller for programs at the other end of a network."""

import math
import threading
from dataclasses import replace
from numbers import Real
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aec import samples
from aec.canceller.canceller import EchoCanceller, Stats
from aec.canceller.timeline import Frames
from aec.errors import InputError
from aec.line.follower import Follower
from aec.line.outbox import Outbox
from aec.line.stamps import Stamps
from aec.samples import Bytes
from aec.settings import MAX_RATE, MIN_RATE, require_between

MAX_QUEUED_S = 600
PIECE_S = 0.02  # the usual packet; a longer chunk may hide a loss between any two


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
        self._clock = self._follower.clock
        self._stamps, self._piece = Stamps(self.sample_rate), round(PIECE_S * self.sample_rate)
        self._last_packet: bytes | None = None
        self._lock = threading.Lock()

    @property
    def latency(self) -> int:
        """The samples by which what `receive` returns trails what it is given."""
        return self._canceller.latency

    @property
    def queued_s(self) -> float:
        """How much is still to be played."""
        with self._lock:
            return self._outbox.queued(self._clock.now) / self.sample_rate

    @property
    def stats(self) -> Stats:
        """As for `EchoCanceller`. `delay_ms` is the whole round trip, and `far_talking` goes by the echo's time."""
        with self._lock:
            stats, round_trip = self._canceller.stats, self._clock.round_trip
        return stats if round_trip is None else replace(stats, delay_ms=1000 * round_trip / self.sample_rate)

    def send(self, far: ArrayLike | Bytes, *, sample_rate: int | None = None) -> None:
        """Queue a copy of what goes to the other side, which plays it in real time after what is already queued."""
        rate = self.sample_rate if sample_rate is None else sample_rate
        if rate is not self.sample_rate:
            require_between("sample_rate", rate, MIN_RATE, MAX_RATE, whole=True)
        channels = self._canceller.settings.far_channels
        frames = samples.checked_frames("far", samples.as_array("far", far, channels))
        if frames.shape[1] != channels:
            raise InputError(f"far has {frames.shape[1]} channels, but far_channels is {channels}; frames come first")
        with self._lock:
            if self._outbox.queued(self._clock.now) / self.sample_rate + len(frames) / rate > MAX_QUEUED_S:
                raise InputError(f"at most {MAX_QUEUED_S} s can be queued, and only `receive` plays the queue")
            if len(frames):
                opens_turn = not self._outbox.follows_on(self._clock.now)
                start = self._outbox.add(frames, int(rate), self._clock.now)
                self._follower.notice_sent(start, opens_turn=opens_turn)

    def interrupt(self) -> float:
        """Say that what is still queued will not be played, and return its length in seconds."""
        with self._lock:
            return self._outbox.cut(self._clock.now) / self.sample_rate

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
        if timestamp_s is not None and not (isinstance(timestamp_s, float | Real) and math.isfinite(timestamp_s)):
            raise InputError(f"timestamp_s must be a number of seconds or None, not {timestamp_s!r}")
        with self._lock:
            step = self._stamps.step(timestamp_s, len(frames), echo_under_way=self._clock.echo_under_way)
            # A packet that stands in for a lost one, by repeating the last, has the last one's echo.
            last, self._last_packet = self._last_packet, frames.tobytes() if len(frames) <= 2 * self._piece else None
            stands_in = self._stamps.trusted and not step and last and last == self._last_packet and frames.any()
            cleaned = self._clean(frames, step=-len(frames) if stands_in else step)
            if stands_in:
                self._follower.step(len(frames))
        out = samples.like(cleaned, original)
        return out.tobytes() if isinstance(mic, Bytes) else out

    def _clean(self, mic: Frames, *, step: int = 0) -> Frames:
        if step:
            self._follower.step(step)
        if len(mic) <= self._piece:
            return self._follower.clean(mic, stamped=self._stamps.trusted)
        starts = range(0, len(mic), self._piece)
        return np.concatenate([self._clean(mic[start : start + self._piece]) for start in starts])
