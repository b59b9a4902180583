"""Lets a canceller hear the far end's echo out of order.

When the microphone jumps to another place in the far end, the canceller still expects the room to ring with what it
was fed before, while the real room rings with what came before the new place. The echo path gives both, and their
difference is added to the microphone. So the filter meets no seam, and no sample of the voice is dropped or made up.
"""

import math
from collections import deque

import numpy as np

from aec.canceller.canceller import EchoCanceller
from aec.canceller.common.dsp import TINY, Reals
from aec.canceller.timeline import Timeline
from aec.line.dropouts import Dropouts
from aec.line.expectation import EchoPath, Pending

TRIAL_S = 0.1  # of unbroken sound, on which the canceller's newest path is tried
PROVEN = 0.25  # the share of the microphone's energy that it may leave
REPLAY_S = 2.0


class Splicer:
    def __init__(self, canceller: EchoCanceller, far: Timeline) -> None:
        self._canceller = canceller
        self._far = far
        self._rate = canceller.settings.sample_rate
        self.position = 0  # up to which the canceller has had the far end
        self._begin()

    def _begin(self) -> None:
        self.path: EchoPath | None = None  # the canceller's latest that has proved itself
        self._seams = Pending()
        self._held = np.zeros((2, self._canceller.latency), np.float32)  # mic and repair, still in the canceller
        self._dropouts = Dropouts(self._far, self._rate)
        self._trial = np.zeros(0, np.float32)
        self._recent: deque[tuple[Reals, int]] = deque()
        self._recent_frames = 0

    def process(self, mic: Reals, position: int) -> Reals:
        """Clean `mic`, which goes with the far end from `position` on."""
        added = np.zeros(len(mic), np.float32) if self.path is None else self._repair(mic, position, self.path)
        out = self._canceller.process(mic=mic + added, far=self._far.read(position, len(mic)))
        self._remember(mic, position)
        self.position = position + len(mic)
        if len(self._trial) >= TRIAL_S * self._rate:
            self._try_newest_path()
        return self._without_leftovers(out, mic, added)

    def start_over(self, step: int) -> None:
        """Have a fresh canceller hear the last seconds again, with the far end moved by `step`."""
        recent = self._recent
        self._canceller.reset()
        self._begin()
        for mic, position in recent:
            self.process(mic, position + step)

    def _repair(self, mic: Reals, position: int, path: EchoPath) -> Reals:
        """What `mic` lacks of the echo that the canceller expects."""
        if position != self.position and not self._dropouts.echo_has_gone:
            self._seams.add(path.ringing(self._far, self.position) - path.ringing(self._far, position))
            self._dropouts.jump()
        return self._seams.take(len(mic)) + self._dropouts.missing_echo(mic, position, path)

    def _without_leftovers(self, out: Reals, mic: Reals, added: Reals) -> Reals:
        """A canceller that doubts its filter lets some of a repair through, which nobody must hear."""
        held = np.concatenate([self._held, [mic, added]], axis=1)
        (mic, added), self._held = held[:, : len(out)], held[:, len(out) :]
        if not added.any():
            return out
        out = out - min(max(out @ added / (added @ added + TINY), 0), 1) * added
        return out * min(1, math.sqrt(mic @ mic / (out @ out + TINY)))

    def _remember(self, mic: Reals, position: int) -> None:
        self._trial = np.concatenate([self._trial if position == self.position else mic[:0], mic])
        self._recent.append((mic.copy(), position))
        self._recent_frames += len(mic)
        while self._recent_frames > REPLAY_S * self._rate:
            self._recent_frames -= len(self._recent.popleft()[0])

    def _try_newest_path(self) -> None:
        mic, self._trial = self._trial, self._trial[:0]
        start = self.position - len(mic)
        if not self._far.read(start, len(mic)).any():
            return
        path = EchoPath.of(self._canceller.echo_path().reshape(-1, self._canceller.settings.far_channels))
        left = mic - path.echo(self._far, start, len(mic))
        if left @ left < PROVEN * (mic @ mic):
            self.path = path
