"""A far track from a second microphone in the room, which hears the local talker a few milliseconds after the mic.

That is too close to the echo to be moved out of the canceller's reach. So the far track is silenced wherever it holds
no more than this leak. Only levels decide, so the talkers may move.
"""

from collections.abc import Iterator

import numpy as np

from aec.align.direction import level_of
from aec.align.sketch import RATE, STEP, Sketch
from aec.align.trails import Trail
from aec.measure.signals import TINY, moving_sum
from aec.sound import Samples, Sound

_REACH = 2  # steps on either side, over which levels are compared
_MARGIN = 8.0  # over the leak's usual power, which a room scatters
_RINGING = np.r_[0.75, 0.1 * 0.6 ** np.arange(25)]  # how a room spreads a leak over the next steps: 60 dB in 0.5 s
_PAUSE = 3  # steps: a pause of up to twice this is part of the far talker's turn


def far_is_talking(far: Sketch, mic: Sketch, *, leak: Trail, echo: Trail | None = None) -> np.ndarray:
    """For each step of the far track, whether it holds more than the leak of the mic."""
    least = _MARGIN * (leaked := _far_over_mic(far, mic, leak))
    if echo:
        least = min(least, np.sqrt(leaked * _far_over_mic(far, mic, echo)))
    steps = np.arange(len(far.levels))
    heard_at = steps + np.interp(steps * STEP, leak.starts, leak.lags) / STEP
    heard = np.interp(heard_at, np.arange(len(mic.levels)), mic.levels, left=0, right=0)
    ringing = np.convolve(heard, _RINGING)[: len(heard)]
    talking = moving_sum(far.levels, _REACH) > least * moving_sum(ringing, _REACH)
    return moving_sum(moving_sum(talking, _PAUSE) == 0, _PAUSE - _REACH) == 0


def _far_over_mic(far: Sketch, mic: Sketch, trail: Trail) -> float:
    return float(np.median(level_of(far, trail.starts) / (level_of(mic, trail.starts + trail.lags) + TINY)))


class Gated(Sound):
    """`sound` in the steps that are `open`, and silence in the others, with a step's fade between."""

    def __init__(self, sound: Sound, open_steps: np.ndarray) -> None:
        self.rate, self.channels, self.frames = sound.rate, sound.channels, sound.frames
        self._sound, self._open = sound, open_steps

    def chunks(self) -> Iterator[Samples]:
        position = 0
        for block in self._sound.blocks():
            steps = (position + np.arange(len(block))) * (RATE / STEP / self.rate) - 0.5
            first = min(max(0, int(steps[0])), len(self._open) - 1)
            nearby = self._open[first : int(steps[-1]) + 2]
            yield block * np.interp(steps - first, np.arange(len(nearby)), nearby).astype(np.float32)[:, None]
            position += len(block)
