"""All channels of the mic, block by block."""

import numpy as np

from aec.canceller.canceller import EchoCanceller
from aec.canceller.in_step import Frames, Signals
from aec.canceller.timeline import Timeline
from aec.hindsight.lane import LONGEST_PASSAGE_S, Lane
from aec.settings import MAX_DELAY_MS, MAX_TAIL_MS, Settings

_MEMORY_S = 2 * (MAX_DELAY_MS + MAX_TAIL_MS) / 1000 + 2  # a run-up, and the sound that rings into it


def held_bytes(settings: Settings, frames: int) -> float:
    """The most that a lane keeps of a recording: its mic and output as float32, in buffers up to twice their size."""
    return 16 * min(frames, (LONGEST_PASSAGE_S + _MEMORY_S) * settings.sample_rate)


class Hindsight:
    """Takes blocks like `InStep`, and returns them up to 20 s later. How the input is cut does not matter."""

    def __init__(self, canceller: EchoCanceller, *, mic_channels: int) -> None:
        """`canceller` is fresh. It serves the mic's first channel, and each other channel gets one like it."""
        settings = canceller.settings
        self._far, self._released, self._memory = (
            Timeline(settings.far_channels),
            0,
            round(_MEMORY_S * settings.sample_rate),
        )
        others = [EchoCanceller(**vars(settings)) for _ in range(1, mic_channels)]
        self._lanes = [Lane(each, self._far) for each in (canceller, *others)]

    def process(self, *, mic: Frames, far: Frames) -> Signals:
        self._far.write(far, self._far.end)
        for column, lane in enumerate(self._lanes):
            lane.mic.write(mic[:, [column]], lane.mic.end)
            lane.advance()
        return self._release(min(lane.settled for lane in self._lanes))

    def finish(self) -> Signals:
        for lane in self._lanes:
            lane.finish()
        return self._release(self._far.end)

    def _release(self, stop: int) -> Signals:
        start, count = self._released, max(0, stop - self._released)
        ready = Signals(
            far=self._far.read(start, count),
            mic=np.hstack([lane.mic.read(start, count) for lane in self._lanes]),
            out=np.hstack([lane.out.read(start, count) for lane in self._lanes]),
        )
        self._released += count
        for timeline in self._far, *(each for lane in self._lanes for each in (lane.mic, lane.out)):
            timeline.forget(self._released - self._memory)
        return ready
