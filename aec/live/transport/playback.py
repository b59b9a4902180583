"""The queue of sound that a program wants played."""

import threading
from collections import deque

import numpy as np
import soxr

from aec.live.devices.device import Samples
from aec.live.transport.ring import Ring

AHEAD_S = 8.0  # ready for the callback, so that playback rides out a stall of the threads that feed it
PIECE_S = 0.25  # the most that one `refill` converts
LAST_CALL_S = 0.03  # with less than this left to play, no more is waited for and the resampler is emptied


class Playback:
    """Takes any amount at any rate, and keeps the callback's ring supplied at the device's."""

    def __init__(self, rate: int, channels: int) -> None:
        self.channels = channels
        self._rate = rate
        self._ring = Ring(round(AHEAD_S * rate), channels)
        self._pieces: deque[tuple[Samples, int]] = deque()
        self._waiting_s = 0.0
        self._resampler: soxr.ResampleStream | None = None
        self._resampler_rate = rate
        self._just_added = False
        self._lock = threading.Lock()  # among the writers; the callback never takes it

    @property
    def queued_s(self) -> float:
        with self._lock:
            held = self._resampler.delay() if self._resampler else 0
            return self._waiting_s + (self._ring.fill + held) / self._rate

    @property
    def played_s(self) -> float:
        return self._ring.delivered / self._rate

    def add(self, frames: Samples, rate: int) -> None:
        frames = _with_channels(frames, self.channels)
        size = round(PIECE_S * rate)
        with self._lock:
            self._pieces.extend((frames[start : start + size], rate) for start in range(0, len(frames), size))
            self._waiting_s += len(frames) / rate
            self._just_added = True
        self.refill()

    def clear(self) -> None:
        with self._lock:
            self._pieces.clear()
            self._waiting_s = 0.0
            self._resampler, self._resampler_rate = None, self._rate
            self._ring.discard()

    def refill(self) -> None:
        """Call this after every block."""
        with self._lock:
            goal = self._ring.written + PIECE_S * self._rate
            while self._pieces and self._ring.written < goal and self._ring.space > self._ring.capacity // 4:
                self._convert(*self._pieces.popleft())
            if not self._pieces:
                self._waiting_s = 0.0
                if self._ring.fill < LAST_CALL_S * self._rate and not self._just_added:
                    self._switch_to(self._rate)
            self._just_added = False

    def read_into(self, out: Samples) -> int:
        return self._ring.read_into(out)

    def _convert(self, frames: Samples, rate: int) -> None:
        if rate != self._resampler_rate:
            self._switch_to(rate)
        self._ring.write(self._resampler.resample_chunk(frames) if self._resampler else frames)
        self._waiting_s -= len(frames) / rate

    def _switch_to(self, rate: int) -> None:
        if self._resampler:
            self._ring.write(self._resampler.resample_chunk(np.zeros((0, self.channels), np.float32), last=True))
        self._resampler = None if rate == self._rate else soxr.ResampleStream(rate, self._rate, self.channels)
        self._resampler_rate = rate


def _with_channels(frames: Samples, channels: int) -> Samples:
    """A copy, in which a layout that the device lacks is mixed down and played on all its channels."""
    if frames.shape[1] != channels:
        frames = np.repeat(frames.mean(axis=1, keepdims=True), channels, axis=1)
    return frames.copy(order="C")
