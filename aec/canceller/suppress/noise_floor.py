"""The room's noise in each band: the spectrum at which the filter's output comes to rest.

Speech and reverberation never hold all their bands still for long. A steady far end's echo does, so
nothing is learned while one plays. Between rests the floor can only fall.
"""

from typing import NamedTuple

import numpy as np

from aec.canceller.common.dsp import TINY, Reals, f32, reals
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in, fading, smoothing
from aec.canceller.suppress.bands import BANDS, Bands
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

SMOOTHING = f32(smoothing(0.05))
RESTLESS_BANDS = 5  # a rest ends when more bands than this have left their range
REST_BLOCKS = blocks_in(0.176)  # before a rest counts
LONG_REST_BLOCKS = blocks_in(0.72)  # before it is believed whatever its level
RISE = f32(1 + smoothing(0.53))  # in a shorter rest: 8 dB a second
LEFTOVER = f32(0.003)  # a rest further under the echo than this may be what the filter left, as of music
ECHO_FALL = f32(fading(0.096))  # 45 dB a second
START_BLOCKS = blocks_in(0.048)  # the smoothed start of a rest is worth about so many
MEAN_BLOCKS = blocks_in(0.8)


class Rest(Record):
    rest_blocks: int = 0


class NoiseFloor(NamedTuple):
    power: Reals
    smoothed: Reals
    echo: Reals  # the estimate's recent peak
    rest: Reals  # the mean since this rest began
    spread: Reals  # the ratio by which steady noise strays from its mean: more, the fewer bins a band has
    scalars: Rest


def new_noise_floor(bands: Bands) -> NoiseFloor:
    spread = f32(1.3) + f32(1.7) * np.sqrt(bands.scale)
    return NoiseFloor(reals(BANDS), reals(BANDS), reals(BANDS), reals(BANDS), spread, Rest())


@kernel
def track_noise(floor: NoiseFloor, error: Reals, echo: Reals, far_drones: bool) -> None:
    smoothed, rest, spread, restless = floor.smoothed, floor.rest, floor.spread, 0
    for band in range(BANDS):
        smoothed[band] += SMOOTHING * (error[band] - smoothed[band])
        floor.echo[band] = max(ECHO_FALL * floor.echo[band], echo[band])
        restless += (smoothed[band] > spread[band] * rest[band]) | (rest[band] > spread[band] * smoothed[band])
        floor.power[band] = min(floor.power[band], spread[band] * smoothed[band])
    if restless > RESTLESS_BANDS or far_drones:
        floor.scalars.rest_blocks = 0
        copy(smoothed, rest)
    floor.scalars.rest_blocks += 1
    weight = f32(1 / min(floor.scalars.rest_blocks + START_BLOCKS, MEAN_BLOCKS))
    for band in range(BANDS):
        rest[band] += weight * (error[band] - rest[band])
    if floor.scalars.rest_blocks > REST_BLOCKS:
        for band in range(BANDS):
            believed = floor.scalars.rest_blocks > LONG_REST_BLOCKS or floor.power[band] < TINY
            highest = rest[band] if believed else RISE * floor.power[band]
            doubtful = rest[band] < LEFTOVER * floor.echo[band]
            floor.power[band] = min(rest[band], floor.power[band] if doubtful else highest)
