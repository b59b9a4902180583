"""Evidence for each lag from the spectrograms: how alike the two signals' loudness contours and harmonics are.

Some devices process the sound so heavily that no waveform survives. Their echo still rises and falls with the far end,
and has its pitch. And within a few frames, long before the waveforms agree, the harmonics tell a late echo from a
quick reply.
"""

import math
from typing import NamedTuple

from aec.canceller.common.dsp import Reals, clamp, clear, dot, f32, loudest, reals
from aec.canceller.common.framing import Framing
from aec.canceller.common.record import Record
from aec.canceller.common.units import fading, smoothing
from aec.kernels.jit import kernel
from aec.kernels.lanes import WIDE_LANES, wide_lanes, zero
from aec.kernels.memory import copy

# In the suppressor's bands.
CONTOURS, CONTOUR_BAND = 16, 4  # each the mean of three bands, from 250 Hz to 5 kHz
HARMONICS, HARMONIC_BAND = 32, 2  # single bands, from 125 Hz to 2.3 kHz
CONTOUR_TREND = f32(smoothing(0.063))  # only changes faster than this count
HARMONIC_TREND = f32(smoothing(1.0))  # a hum or a device's colour is no voice
AUDIBLE_BELS = f32(4)  # under the signal's peak; harmonics further down are mostly noise
SLOW, FAST = f32(fading(2.7)), f32(fading(0.04))
FAST_PRIOR_SHARE = 0.04


class TraitScalars(Record):
    prior: float  # an energy that keeps a match from a handful of blocks low
    newest: int = 0  # in the rings
    slow_far: float = 0.0  # this and the next three: running energies
    slow_mic: float = 0.0
    fast_far: float = 0.0
    fast_mic: float = 0.0
    slow_scale: float = 0.0  # turns a slow sum into a correlation


class Trait(NamedTuple):
    """One way to describe a frame, and how well the mic's frames match the far end's in it."""

    trends: Reals  # (2, size): far, then mic
    newest: Reals  # (2, size)
    far: Reals  # (size, 2 · lags and some): a ring, stored twice over so that no read wraps
    far_energies: Reals  # the same ring, of the fast average
    sums: Reals  # (2, lags and some): slow and fast
    scalars: TraitScalars


class LikenessScalars(Record):
    fast_lag: int = 0  # whose harmonics match best just now


class Likeness(NamedTuple):
    contours: Trait
    harmonics: Trait
    fast: Reals  # (lags,): how well the harmonics match just now
    scalars: LikenessScalars


def new_likeness(framing: Framing) -> Likeness:
    lags = framing.lags
    padded = math.ceil(lags / WIDE_LANES) * WIDE_LANES

    def trait(size: int, prior: float) -> Trait:
        ring, energies = reals(size, lags + padded), reals(2 * lags)
        return Trait(reals(2, size), reals(2, size), ring, energies, reals(2, padded), TraitScalars(prior=prior))

    return Likeness(trait(CONTOURS, prior=30), trait(HARMONICS, prior=300), reals(lags), LikenessScalars())


@kernel
def take_frame(likeness: Likeness, side: int, levels: Reals, ripple: Reals, peak: float, whole: bool) -> None:
    """Describe a frame of the far end, which is side 0, or of the mic. One that is not `whole` matches nothing."""
    trend, out = likeness.contours.trends[side], likeness.contours.newest[side]
    for contour in range(CONTOURS):
        band = CONTOUR_BAND + 3 * contour
        change = (levels[band] + levels[band + 1] + levels[band + 2]) / f32(3) - trend[contour]
        trend[contour] += CONTOUR_TREND * change if whole else change
        out[contour] = clamp(change, f32(-1), f32(1)) if whole else f32(0)
    trend, out = likeness.harmonics.trends[side], likeness.harmonics.newest[side]
    for i in range(HARMONICS):
        audible = clamp(levels[HARMONIC_BAND + i] - f32(peak) + AUDIBLE_BELS, f32(0), f32(1))
        out[i] = audible * (ripple[HARMONIC_BAND + i] - trend[i])
        trend[i] += HARMONIC_TREND * out[i]


@kernel
def compare_frames(likeness: Likeness) -> None:
    """Add the two frames just taken to every lag's sums."""
    for trait in (likeness.contours, likeness.harmonics):
        _correlate(trait)
    own, fast = likeness.harmonics.scalars, likeness.fast
    sums, energies = likeness.harmonics.sums[1], likeness.harmonics.far_energies[own.newest :]
    mic, prior = f32(own.fast_mic), f32(FAST_PRIOR_SHARE * own.prior)
    for lag in range(len(fast)):
        fast[lag] = max(f32(0), _correlation(sums[lag], energies[lag], mic, prior))
    likeness.scalars.fast_lag = loudest(fast)


@kernel
def shift_lags(likeness: Likeness, blocks: int) -> None:
    """The echo has come to be so much later."""
    for trait in (likeness.contours, likeness.harmonics):
        sums = trait.sums[0]
        moved = min(abs(blocks), len(sums))
        if blocks > 0:
            copy(sums, sums[moved:])
            clear(sums[:moved])
        else:
            copy(sums[moved:], sums[: len(sums) - moved])
            clear(sums[len(sums) - moved :])


@kernel
def slow_match(trait: Trait, lag: int) -> float:
    """The correlation at that lag over the last seconds."""
    return trait.scalars.slow_scale * trait.sums[0, lag]


@kernel
def fast_match(trait: Trait, lag: int) -> float:
    """The same over the last few frames."""
    own = trait.scalars
    far = trait.far_energies[own.newest + lag]
    return _correlation(trait.sums[1, lag], far, f32(own.fast_mic), f32(FAST_PRIOR_SHARE * own.prior))


@kernel
def _correlation(product: float, far: float, mic: float, prior: float) -> float:
    return product / (math.sqrt(far * mic) + prior)


@kernel
def _correlate(trait: Trait) -> None:
    own, lags, far, mic = trait.scalars, len(trait.far_energies) // 2, trait.newest[0], trait.newest[1]
    newest = own.newest = (own.newest - 1) % lags
    own.slow_far, own.fast_far = SLOW * own.slow_far + dot(far, far), FAST * own.fast_far + dot(far, far)
    own.slow_mic, own.fast_mic = SLOW * own.slow_mic + dot(mic, mic), FAST * own.fast_mic + dot(mic, mic)
    own.slow_scale = _correlation(1.0, own.slow_far, own.slow_mic, own.prior)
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
