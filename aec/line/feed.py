"""Feeds a canceller from a timeline of far sound, on which the microphone's place may jump."""

import numpy as np

from aec.canceller.canceller import EchoCanceller
from aec.canceller.timeline import Frames, Timeline
from aec.settings import USUAL_TAIL_MS


class Feed:
    """Far sound that no packet goes with is played to the canceller without a microphone, and its output is dropped."""

    def __init__(self, canceller: EchoCanceller, far: Timeline) -> None:
        self.position = 0  # up to which the canceller has had the far end
        self._canceller, self._far = canceller, far
        self._tail, self._must_replay = canceller.settings.sample_rate * USUAL_TAIL_MS // 1000, False
        self._real = np.ones(canceller.latency, bool)  # which of the samples inside the canceller are the mic's
        self._ready = np.zeros((0, 1), np.float32)  # the mic's samples that the others have pushed out early

    def clean(self, mic: Frames) -> Frames:
        out = self._process(mic)
        if not len(self._ready):
            return out
        self._sort(out, real=True)
        out, self._ready = self._ready[: len(mic)], self._ready[len(mic) :]
        return out

    def take_back(self, position: int) -> None:
        """The far end has changed from there on, so what the canceller has had is wrong."""
        self.position, self._must_replay = position, True

    def seek(self, position: int, *, delay: int) -> None:
        """Make what the canceller has had end at `position`, as far back as an echo with that delay reaches."""
        if position == self.position and not self._must_replay:
            return
        reach = max(0, delay) + self._tail
        carries_on = 0 <= position - self.position <= reach and not self._must_replay
        start = self.position if carries_on else position - reach
        if not self._far.read(self.position - reach, reach).any():  # then more silence changes nothing
            start += int(np.argmax(np.append(self._far.read(start, position - start).any(axis=1), True)))
        self.position, self._must_replay = start, False
        self._sort(self._process(np.zeros((position - start, 1), np.float32)), real=False)

    def _process(self, mic: Frames) -> Frames:
        self.position += len(mic)
        return self._canceller.process(mic=mic, far=self._far.read(self.position - len(mic), len(mic)))

    def _sort(self, out: Frames, *, real: bool) -> None:
        flags = np.append(self._real, np.full(len(out), real))
        self._ready, self._real = np.concatenate([self._ready, out[flags[: len(out)]]]), flags[len(out) :]
