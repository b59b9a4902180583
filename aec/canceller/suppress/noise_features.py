"""The noise network's inputs: each band's level beside the talker's, its past and its neighbours'.

Levels are in bels, and each is relative to another, so that loudness does not matter.
"""

import math
from typing import NamedTuple

from aec.canceller.common.dsp import TINY, Reals, clamp, f32, mean, reals
from aec.canceller.common.record import Record
from aec.canceller.common.units import smoothing
from aec.canceller.suppress.bands import BANDS, CENTRES_HZ
from aec.canceller.suppress.bels import RANGE, limited, ripple, to_bels
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

BAND_FEATURES = 7
FEATURES = BAND_FEATURES * BANDS
CHANGES = 4  # from one block to the next: time itself, a band's rise, its fall, and the mean change of the bands
WIDEBAND = int(CENTRES_HZ.searchsorted(8000))  # the bands of that mean
LARGEST_CHANGE = f32(1.5)

LOUDNESS_RISE, LOUDNESS_FALL = smoothing(0.1), smoothing(4.0)  # so it stays near a talker's level between words
RECENT_SMOOTHING = f32(smoothing(0.03))
USUAL_SMOOTHING = smoothing(0.8)
LEAST_RISE = smoothing(4.0)


class Loudness(Record):
    loudness: float = 0.0  # in bels
    blocks: int = 0


class NoiseFeatures(NamedTuple):
    values: Reals  # (FEATURES,): BAND_FEATURES rows of BANDS. The first is the voice's, which the LSTM does not read
    changes: Reals  # (CHANGES, BANDS)
    level: Reals
    last: Reals  # the level of the block before
    recent: Reals  # this and the next two follow `level`
    usual: Reals
    least: Reals
    scalars: Loudness


def new_noise_features() -> NoiseFeatures:
    level, last, recent, usual, least = reals(5, BANDS)
    return NoiseFeatures(reals(FEATURES), reals(CHANGES, BANDS), level, last, recent, usual, least, Loudness())


@kernel
def describe_noise(features: NoiseFeatures, power: Reals, echo_gains: Reals, voice: float) -> None:
    """Take in a block's band powers after the echo network's gains, and how likely that network finds a `voice`.

    Digital silence says nothing of the room.
    """
    own, level, out = features.scalars, features.level, features.values[BANDS:]
    if mean(power) <= TINY:
        return
    own.blocks += 1
    young = 1 / own.blocks  # at first, each average is that of all blocks so far
    rise = math.log10(mean(power)) - own.loudness
    own.loudness += max(LOUDNESS_RISE if rise > 0 else LOUDNESS_FALL, young) * rise
    copy(level, features.last)
    to_bels(power, RANGE * 10**own.loudness, level)
    _measure_changes(level, features.last, features.changes)
    recent, usual, least, loudness = features.recent, features.usual, features.least, f32(own.loudness)
    recent_rate = max(RECENT_SMOOTHING, f32(young))
    usual_rate, least_rate = f32(max(USUAL_SMOOTHING, young)), f32(max(LEAST_RISE, young))
    for b in range(BANDS):
        change = level[b] - recent[b]
        recent[b] += recent_rate * change
        usual[b] += usual_rate * (level[b] - usual[b])
        least[b] = min(least[b] + least_rate * (recent[b] - least[b]), recent[b])
        out[b] = limited((level[b] - loudness + f32(2)) / f32(1.5))
        out[b + BANDS] = limited(level[b] - usual[b])
        out[b + 2 * BANDS] = limited(level[b] - least[b] - f32(1))
        out[b + 3 * BANDS] = limited(f32(2) * change) if own.blocks > 1 else f32(0)
    ripple(level, out[4 * BANDS : 5 * BANDS])
    for b in range(BANDS):
        out[b + 5 * BANDS] = f32(2) * (f32(1) - echo_gains[b])
        features.values[b] = f32(2 * voice)


@kernel
def _measure_changes(level: Reals, last: Reals, changes: Reals) -> None:
    """In half bels."""
    passing, rises, falls, overall = changes[0], changes[1], changes[2], changes[3]
    for b in range(BANDS):
        change = f32(2) * clamp(level[b] - last[b], -LARGEST_CHANGE, LARGEST_CHANGE)
        passing[b], rises[b], falls[b] = 1, max(change, f32(0)), min(change, f32(0))
    overall[:] = mean(rises[:WIDEBAND]) + mean(falls[:WIDEBAND])
