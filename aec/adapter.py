"""What the adapters for agent frameworks share: a `Line` that outlasts pauses and a microphone that stops.

A line's only clock is the microphone. An adapter runs in real time, so it can also ask the wall clock how much has
been played, where the microphone cannot say: before its first packet, after it has stopped, and at a pause.
"""

import math
from collections import deque
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aec import Line, samples
from aec.samples import Bytes
from aec.settings import MAX_DELAY_MS, Settings

STOPPED_S = 3.0  # packets that are less late than this may still come in a burst
HISTORY_S = MAX_DELAY_MS / 1000  # the echo of what has been played may be this long in coming


class _Chunk(NamedTuple):
    sound: NDArray[np.float32]
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.sound) / self.rate


class Adapter:
    """Takes interleaved 16-bit PCM, and mixes its channels down. All calls must come from one event loop."""

    def __init__(self, options: dict[str, Any]) -> None:
        Settings(**options)  # a bad option fails here, and not in a task of the framework
        self.line: Line | None = None
        self._options = options
        self._sent: deque[_Chunk] = deque()  # the newest, for a new line and for the end of a pause
        self._sent_s = 0.0
        self.paused, self._held_s = False, 0.0  # and how much the pause holds back
        self._heard_at = self._plays_until = -math.inf

    def open(self, sample_rate: int) -> Line:
        """Start a new line, which takes over the sound whose echo is still to come."""
        line = self.line = Line(**self._options | {"sample_rate": sample_rate, "far_channels": 1})
        self._heard_at = -math.inf
        if not self.paused:
            self._keep_last(self._plays_until - monotonic() + HISTORY_S)
            played_s = self._sent_s - self._left_s()
            for chunk in self._sent:
                line.send(chunk.sound, sample_rate=chunk.rate)
                if played_s > 0:  # in step, or else the line would count on a queue that is not there
                    line.receive(np.zeros(round(min(played_s, chunk.seconds) * sample_rate), np.int16))
                    played_s -= chunk.seconds
        return line

    def close(self) -> None:
        self.line = None

    def receive(self, pcm: Bytes, sample_rate: int, channels: int = 1) -> NDArray[np.int16]:
        """Return the microphone without the echo, in mono."""
        line = self.line if self.line and self.line.sample_rate == sample_rate else self.open(sample_rate)
        self._catch_up()
        self._heard_at = monotonic()
        mic = samples.as_array("mic", pcm, channels)
        return line.receive(mic[:, 0] if channels == 1 else mic.mean(axis=1).astype(np.int16))

    def send(self, pcm: Bytes, sample_rate: int, channels: int) -> None:
        chunk = _Chunk(samples.from_pcm(samples.as_array("far", pcm, channels)).mean(axis=1), sample_rate)
        if self.paused:
            self._held_s += chunk.seconds
        else:
            self._catch_up()
            # A player that has stalled is behind the wall clock, which only the line can tell.
            self._keep_last(max(self._left_s(), self.line.queued_s if self.line else 0) + HISTORY_S)
            self._play(chunk)
        self._sent.append(chunk)
        self._sent_s += chunk.seconds

    def interrupt(self) -> None:
        self._stop()
        self._keep_last(0)

    def pause(self) -> None:
        if not self.paused:
            self.paused, self._held_s = True, self._left_s()
            self._stop()

    def resume(self, left_s: float | None = None) -> None:
        """Play on from where `pause` stopped or, if the player has said so, from `left_s` before the end."""
        if self.paused:
            self.paused = False
            self._keep_last(self._held_s if left_s is None else left_s)
            for chunk in self._sent:
                self._play(chunk)

    def _left_s(self) -> float:
        """How much is still to be played, by the wall clock."""
        return max(0.0, self._plays_until - monotonic())

    def _play(self, chunk: _Chunk) -> None:
        self._plays_until = max(self._plays_until, monotonic()) + chunk.seconds
        if self.line:
            self.line.send(chunk.sound, sample_rate=chunk.rate)

    def _stop(self) -> None:
        self._catch_up()
        self._plays_until = monotonic()
        if self.line:
            self.line.interrupt()

    def _catch_up(self) -> None:
        """Silence stands in for a microphone that has stopped or not begun, so that the line's queue plays on."""
        if self.line and monotonic() - self._heard_at > STOPPED_S:
            missed = round((self.line.queued_s - self._left_s()) * self.line.sample_rate)
            if missed > 0:
                self.line.receive(np.zeros(missed, np.int16))

    def _keep_last(self, seconds: float) -> None:
        while self._sent and (excess_s := self._sent_s - seconds) > 0:
            first = self._sent.popleft()
            self._sent_s -= first.seconds
            rest = _Chunk(first.sound[round(excess_s * first.rate) :], first.rate)
            if len(rest.sound):
                self._sent.appendleft(rest)
                self._sent_s += rest.seconds
                break
