"""Matches the mic's loudness contours to the far end's, at every lag.

Some devices process the sound so heavily that no waveform survives for the delay finder to match.
Their echo still rises and falls with the far end, which is what tells them from a headset.
"""

import math
from typing import NamedTuple

from aec.canceller.front.dsp import TINY, Reals, Scalars, clamp, dot, f32, new_scalars, reals
from aec.canceller.front.framing import Framing
from aec.canceller.suppress.bands import FRAME_BLOCKS
from aec.kernels.jit import kernel
from aec.kernels.lanes import LANES, lanes, total, zero

CONTOURS = 16  # each the mean of three bands, from 250 Hz to 5 kHz
FIRST_BAND = 4
TREND_SMOOTHING = f32(0.12)  # per block; only changes faster than this count
MEMORY = f32(0.997)  # 2.7 s
PRIOR_ENERGY = 30.0  # keeps a match from a handful of blocks low


class Envelopes(NamedTuple):
    trends: Reals  # (2, CONTOURS): far, then mic
    far: Reals  # (lags, CONTOURS): a ring of changes
    mic: Reals
    matches: Reals  # (lags,)
    scalars: Scalars


def new_envelopes(framing: Framing) -> Envelopes:
    scalars = new_scalars(blocks=0, newest=0, far_energy=0.0, mic_energy=0.0, lag=0)
    return Envelopes(reals(2, CONTOURS), reals(framing.lags, CONTOURS), reals(CONTOURS), reals(framing.lags), scalars)


@kernel
def match(envelopes: Envelopes, far_levels: Reals, mic_levels: Reals) -> None:
    """Take in one block's band levels, in bels, and update the best lag."""
    scalars, lags, matches = envelopes.scalars, len(envelopes.matches), envelopes.matches
    scalars.newest = (scalars.newest - 1) % lags
    scalars.blocks += 1
    settled = scalars.blocks > FRAME_BLOCKS  # both signals start together, which is no echo
    far_change = _changes(far_levels, settled, envelopes.trends[0], envelopes.far[scalars.newest])
    scalars.far_energy = MEMORY * scalars.far_energy + far_change
    scalars.mic_energy = MEMORY * scalars.mic_energy + _changes(mic_levels, settled, envelopes.trends[1], envelopes.mic)
    mic = lanes(envelopes.mic)
    for lag in range(lags):
        far, products = lanes(envelopes.far[scalars.newest + lag - lags * (scalars.newest + lag >= lags)]), zero(mic)
        for part in range(CONTOURS // LANES):
            products += far[part] * mic[part]
        matches[lag] = MEMORY * matches[lag] + total(products)
        if matches[lag] > matches[scalars.lag]:
            scalars.lag = lag


@kernel
def correlation(envelopes: Envelopes, lag: int) -> float:
    scalars = envelopes.scalars
    return envelopes.matches[lag] / (math.sqrt(scalars.far_energy * scalars.mic_energy + TINY) + PRIOR_ENERGY)


@kernel
def _changes(levels: Reals, settled: bool, trend: Reals, out: Reals) -> float:
    for contour in range(CONTOURS):
        band = FIRST_BAND + 3 * contour
        change = (levels[band] + levels[band + 1] + levels[band + 2]) / f32(3) - trend[contour]
        trend[contour] += TREND_SMOOTHING * change if settled else change
        out[contour] = clamp(change, f32(-1), f32(1)) if settled else f32(0)
    return dot(out, out)
