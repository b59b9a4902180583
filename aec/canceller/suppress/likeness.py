"""Matches the mic's spectrogram to the far end's at every lag, by its loudness contours and by its harmonics.

Some devices process the sound so heavily that no waveform survives for the delay finder to match. Their echo still
rises and falls with the far end, and has its pitch. And within a few frames, long before the finder is sure, the
harmonics tell a late echo from a quick reply.
"""

import math
from typing import NamedTuple

from aec.canceller.front.dsp import Reals, Scalars, clamp, dot, f32, loudest, new_scalars, reals
from aec.canceller.front.framing import Framing
from aec.canceller.front.units import blocks_in, fading, smoothing
from aec.canceller.suppress.bands import FRAME_BLOCKS
from aec.kernels.jit import inlined, kernel
from aec.kernels.lanes import WIDE_LANES, wide_lanes, zero

CONTOURS, CONTOUR_BAND = 16, 4  # each the mean of three bands, from 250 Hz to 5 kHz
HARMONICS, HARMONIC_BAND = 32, 2  # single bands, from 125 Hz to 2.3 kHz
CONTOUR_TREND = f32(smoothing(0.063))  # only changes faster than this count
HARMONIC_TREND = f32(smoothing(1.0))  # a hum or a device's colour is no voice
AUDIBLE_BELS = f32(4)  # under the signal's peak; harmonics further down are mostly noise
SLOW, FAST = f32(fading(2.7)), f32(fading(0.04))
CONTOUR_PRIOR, HARMONIC_PRIOR = 30.0, 300.0  # energies that keep a match from a handful of blocks low
FAST_PRIOR_SHARE = f32(0.04)
UNLIKELY_LAG = blocks_in(3.0)  # a match so late would count half: most echoes come soon


class Trait(NamedTuple):
    """One way to describe a frame, and how well the mic's frames match the far end's in it."""

    trends: Reals  # (2, size): far, then mic
    newest: Reals  # (2, size)
    far: Reals  # (size, 2 · lags and some): a ring, stored twice over so that no read wraps
    far_energies: Reals  # the same ring, of the fast average
    sums: Reals  # (2, lags and some): slow and fast
    slow: Reals  # (lags,): those sums as correlations
    fast: Reals
    scalars: Scalars


class Likeness(NamedTuple):
    contours: Trait
    harmonics: Trait
    scores: Reals
    scalars: Scalars


def new_likeness(framing: Framing) -> Likeness:
    lags = framing.lags
    padded = math.ceil(lags / WIDE_LANES) * WIDE_LANES

    def trait(size: int, prior: float) -> Trait:
        scalars = new_scalars(prior=f32(prior), far=f32(0), mic=f32(0), fast_far=f32(0), fast_mic=f32(0))
        ring, energies = reals(size, lags + padded), reals(2 * lags)
        return Trait(
            reals(2, size), reals(2, size), ring, energies, reals(2, padded), reals(lags), reals(lags), scalars
        )

    scalars = new_scalars(
        blocks=0,
        lag=0,  # that has matched best over the last seconds
        fast_lag=0,  # and whose harmonics match best just now
    )
    return Likeness(trait(CONTOURS, CONTOUR_PRIOR), trait(HARMONICS, HARMONIC_PRIOR), reals(lags), scalars)


@kernel
def take_frame(likeness: Likeness, side: int, levels: Reals, ripple: Reals, peak: float) -> None:
    """Describe a frame of the far end, which is side 0, or of the mic. `levels` and `peak` are in bels."""
    settled = likeness.scalars.blocks >= FRAME_BLOCKS  # both signals start together, which is no echo
    trend, out = likeness.contours.trends[side], likeness.contours.newest[side]
    for contour in range(CONTOURS):
        band = CONTOUR_BAND + 3 * contour
        change = (levels[band] + levels[band + 1] + levels[band + 2]) / f32(3) - trend[contour]
        trend[contour] += CONTOUR_TREND * change if settled else change
        out[contour] = clamp(change, f32(-1), f32(1)) if settled else f32(0)
    trend, out = likeness.harmonics.trends[side], likeness.harmonics.newest[side]
    for i in range(HARMONICS):
        audible = clamp(levels[HARMONIC_BAND + i] - f32(peak) + AUDIBLE_BELS, f32(0), f32(1))
        out[i] = audible * (ripple[HARMONIC_BAND + i] - trend[i])
        trend[i] += HARMONIC_TREND * out[i]


@inlined
def match(likeness: Likeness) -> None:
    """Compare the two frames just taken, and update the best lags."""
    own, scores = likeness.scalars, likeness.scores
    own.blocks += 1
    for trait in (likeness.contours, likeness.harmonics):
        _correlate(trait, -own.blocks % len(scores))
    contours, harmonics = likeness.contours.slow, likeness.harmonics.slow
    for lag in range(len(scores)):
        scores[lag] = max(f32(0), contours[lag] + harmonics[lag]) / (f32(1) + f32(lag) / f32(UNLIKELY_LAG))
    own.lag = loudest(scores)
    for lag in range(len(scores)):
        scores[lag] = max(f32(0), likeness.harmonics.fast[lag])
    own.fast_lag = loudest(scores)


@kernel
def _correlate(trait: Trait, newest: int) -> None:
    own, lags, far, mic = trait.scalars, len(trait.slow), trait.newest[0], trait.newest[1]
    own.far, own.fast_far = SLOW * own.far + dot(far, far), FAST * own.fast_far + dot(far, far)
    own.mic, own.fast_mic = SLOW * own.mic + dot(mic, mic), FAST * own.fast_mic + dot(mic, mic)
    trait.far_energies[newest] = trait.far_energies[newest + lags] = own.fast_far
    for i in range(len(far)):
        trait.far[i, newest] = trait.far[i, newest + lags] = far[i]

    slow_sums, fast_sums = wide_lanes(trait.sums[0]), wide_lanes(trait.sums[1])
    for part in range(len(slow_sums)):
        products = zero(slow_sums)
        for i in range(len(mic)):
            products += mic[i] * wide_lanes(trait.far[i][newest:])[part]
        slow_sums[part] = SLOW * slow_sums[part] + products
        fast_sums[part] = FAST * fast_sums[part] + products

    slow_scale = f32(1) / (math.sqrt(own.far * own.mic) + own.prior)
    energies, fast_mic, fast_prior = trait.far_energies[newest:], own.fast_mic, FAST_PRIOR_SHARE * own.prior
    for lag in range(lags):
        trait.slow[lag] = slow_scale * trait.sums[0, lag]
    for lag in range(lags):
        trait.fast[lag] = trait.sums[1, lag] / (math.sqrt(energies[lag] * fast_mic) + fast_prior)
