"""The network's inputs. Levels are in bels, and each is relative to another, so that loudness does not matter."""

import math
from typing import NamedTuple

import numpy as np

from aec.canceller.front.dsp import (
    TINY,
    Reals,
    Scalars,
    Spectra,
    clamp,
    f32,
    mean,
    new_scalars,
    power,
    reals,
    scaled,
    spectra,
)
from aec.canceller.front.framing import Framing
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.envelopes import Envelopes, correlation, match, new_envelopes
from aec.canceller.suppress.observer import Observer
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

BAND_FEATURES = 12
CALL_FEATURES = 16
FEATURES = BAND_FEATURES * BANDS + CALL_FEATURES

PEAK_DECAY = 0.9993  # per block: 0.4 dB a second
RANGE = 1e-8  # powers more than 80 dB under their signal's peak are all alike
RING_ON = f32(0.72)  # per block: the decay of a small room
HOLD = f32(0.975)  # 14 dB a second: covers the longest delay while it is unknown
COHERENCE_SMOOTHING = f32(0.2)
LEAK_FALL, LEAK_RISE = f32(0.05), f32(0.008)  # the leaks lean low, so that double talk hardly lifts them
LOUD_BELS = f32(2.5)  # a band shows its leak when it is this close to its peak
# The far end's power, as shares of its peak.
PLAYING, SILENT, LOUD = 1e-3, 1e-6, 0.2
HISS_POWER = 1e-6  # of full scale: a far end that stays under this is never loud
FRESH_START = 100  # the far end's time starts again at a sound so much louder: what came before was its background
COUNTED_RISE = 0.002  # per block, so that a slow swell is no such sound

# Rows of `Features.levels`.
ERROR, MIC, ECHO, MISSED, NOISE, FAR, FAR_DUE, FAR_TAIL, FAR_HELD, ECHO_TAIL = range(10)


class Features(NamedTuple):
    values: Reals  # (FEATURES,): BAND_FEATURES rows of BANDS, then the call's features
    far: Reals  # (lags, BANDS): a ring of the far end's powers
    tails: Reals  # (3, BANDS): the powers of FAR_TAIL, FAR_HELD and ECHO_TAIL
    levels: Reals
    cross: Spectra  # smoothed, as are the two powers in `autos`
    autos: Reals
    far_leak: Reals  # (3, BANDS): how far the error lies over the far end; see `_track_leak`
    echo_leak: Reals  # and over the echo estimate
    envelopes: Envelopes
    scalars: Scalars


def new_features(framing: Framing) -> Features:
    leak = reals(3, BANDS)
    leak[1] = -30
    return Features(
        values=reals(FEATURES),
        far=reals(framing.lags, BANDS),
        tails=reals(3, BANDS),
        levels=reals(10, BANDS),
        cross=spectra(BANDS),
        autos=reals(2, BANDS),
        far_leak=leak,
        echo_leak=leak.copy(),
        envelopes=new_envelopes(framing),
        scalars=new_scalars(
            newest=0,
            lag=0,
            mic_peak=0.0,
            far_peak=0.0,
            counted_peak=0.0,
            far_blocks=0,
            unsure_blocks=0,
            quiet_blocks=0,
            loud_blocks=0,
        ),
    )


@kernel
def describe_bands(features: Features, seen: Observer, noise: Reals, lag: int) -> None:
    """Fill the bands' features. `lag` is the echo's delay in blocks, or negative where the aligner has none."""
    scalars, levels = features.scalars, features.levels
    scalars.lag = clamp(lag if lag >= 0 else features.envelopes.scalars.lag, 0, len(features.far) - 1)
    scalars.mic_peak = max(PEAK_DECAY * scalars.mic_peak, mean(seen.mic), TINY)
    scalars.far_peak = max(PEAK_DECAY * scalars.far_peak, mean(seen.far), TINY)
    _measure_levels(features, seen, noise)
    match(features.envelopes, levels[FAR], levels[MIC])
    _track_leak(features.far_leak, levels[ERROR], levels[FAR_TAIL])
    _track_leak(features.echo_leak, levels[ERROR], levels[ECHO_TAIL])
    out, error = features.values, levels[ERROR]
    mic_peak, far_peak = f32(math.log10(scalars.mic_peak)), f32(math.log10(scalars.far_peak))
    for b in range(BANDS):
        out[b] = (error[b] - mic_peak + f32(3)) / f32(2)
        out[b + BANDS] = (levels[FAR_DUE, b] - far_peak + f32(3)) / f32(2)
        out[b + 2 * BANDS] = (levels[FAR_HELD, b] - far_peak + f32(2)) / f32(2)
        out[b + 3 * BANDS] = _limited(error[b] - levels[NOISE, b] - f32(1))
        out[b + 4 * BANDS] = _limited(f32(1.5) * (levels[MIC, b] - error[b]))
        out[b + 5 * BANDS] = _limited(levels[ECHO, b] - error[b])
        out[b + 6 * BANDS] = _limited(levels[MISSED, b] - error[b] + f32(1))
        out[b + 7 * BANDS] = _limited(levels[FAR_TAIL, b] + features.far_leak[0, b] - error[b])
        out[b + 8 * BANDS] = _limited(levels[FAR_DUE, b] + features.far_leak[0, b] - error[b])
        out[b + 9 * BANDS] = _limited(levels[ECHO_TAIL, b] + features.echo_leak[0, b] - error[b])
        out[b + 10 * BANDS] = _limited(features.echo_leak[0, b])
    _coherence(features, seen, out[11 * BANDS :])


@kernel
def describe_call(features: Features, seen: Observer, told: Scalars) -> None:
    """Fill the features that hold for all bands: what the linear stage knows, and for how long it has."""
    scalars, envelopes, out = features.scalars, features.envelopes, features.values[-CALL_FEATURES:]
    _count_blocks(scalars, mean(seen.far), told.match_streak > 0)
    out[0] = told.found
    out[1] = told.has_kept
    out[2] = told.working
    out[3] = min(told.misfit_blocks / 30, 1.0)
    out[4] = min(told.match_streak / 2, 1.0)
    out[5] = min(math.log(told.match_score + 0.5), 3.0)
    out[6] = 4 * correlation(envelopes, scalars.lag)
    out[7] = 4 * correlation(envelopes, envelopes.scalars.lag)
    out[8] = min(scalars.far_blocks / 200, 2.0)
    out[9] = min(scalars.unsure_blocks / 200, 2.0)
    out[10] = _limited(2 * math.log10((told.mic_energy + TINY) / (told.steady_energy + TINY)))
    out[11] = _limited(4 * math.log10((told.nimble_energy + TINY) / (told.steady_energy + TINY)))
    out[12] = clamp(math.log10(scalars.far_peak) / 2 + 3.5, -2.0, 0.0)  # so faint a far end is mostly just hiss
    out[13] = abs(scalars.lag - envelopes.scalars.lag) <= 3
    out[14] = min(scalars.quiet_blocks / 100, 1.0)
    out[15] = min(told.blocks / 200, 1.0)


@kernel
def _count_blocks(scalars: Scalars, far: float, matched: bool) -> None:
    if far > FRESH_START * scalars.counted_peak:
        scalars.counted_peak, scalars.far_blocks, scalars.unsure_blocks = far, 0, 0
    scalars.counted_peak += COUNTED_RISE * max(0.0, far - scalars.counted_peak)
    playing = far > PLAYING * scalars.far_peak
    scalars.far_blocks += playing
    scalars.unsure_blocks = 0 if matched else scalars.unsure_blocks + playing
    scalars.quiet_blocks = 0 if far > max(SILENT * scalars.far_peak, TINY) else scalars.quiet_blocks + 1
    scalars.loud_blocks = scalars.loud_blocks + 1 if far > max(LOUD * scalars.far_peak, HISS_POWER) else 0


@kernel
def _measure_levels(features: Features, seen: Observer, noise: Reals) -> None:
    scalars, levels, tails, lags = features.scalars, features.levels, features.tails, len(features.far)
    scalars.newest = (scalars.newest - 1) % lags
    newest, due = features.far[scalars.newest], features.far[(scalars.newest + scalars.lag) % lags]
    early = features.far[(scalars.newest + max(0, scalars.lag - 1)) % lags]
    copy(seen.far, newest)
    for b in range(BANDS):
        tails[0, b] = RING_ON * tails[0, b] + (f32(1) - RING_ON) * max(due[b], early[b])
        tails[1, b] = max(HOLD * tails[1, b], seen.far[b])
        tails[2, b] = RING_ON * tails[2, b] + (f32(1) - RING_ON) * seen.echo[b]
    for row, powers in enumerate((seen.error, seen.mic, seen.echo, seen.missed, noise)):
        _to_bels(powers, RANGE * scalars.mic_peak, levels[ERROR + row])
    for row, powers in enumerate((seen.far, due, tails[0], tails[1])):
        _to_bels(powers, RANGE * scalars.far_peak, levels[FAR + row])
    _to_bels(tails[2], RANGE * scalars.mic_peak, levels[ECHO_TAIL])


@kernel
def _to_bels(powers: Reals, least: float, out: Reals) -> None:
    """log10 within 0.003, from a float's exponent and a parabola through its mantissa. It vectorises."""
    for b in range(len(out)):
        bits = f32(powers[b] + f32(least)).view(np.int32)
        fraction = f32(np.int32(bits & 0x7FFFFF)) * f32(2**-23)
        log2 = f32(bits) * f32(2**-23) - f32(127) + f32(0.3466) * fraction * (f32(1) - fraction)
        out[b] = f32(0.30103) * log2


@kernel
def _track_leak(state: Reals, error: Reals, source: Reals) -> None:
    """Follow a low average of error - source. The rows of `state` are that, the source's peak, and a count."""
    leak, peak, count = state[0], state[1], state[2]
    for b in range(len(leak)):
        peak[b] = max(peak[b] - f32(0.001), source[b])
        weight = clamp((source[b] - peak[b] + LOUD_BELS) / LOUD_BELS, f32(0), f32(1))
        count[b] = min(count[b] + weight, f32(1000))
        surprise = error[b] - source[b] - leak[b]
        rate = max(LEAK_RISE if surprise > 0 else LEAK_FALL, f32(1) / (count[b] + f32(1)))
        leak[b] += weight * rate * min(surprise, f32(1) + f32(20) / (count[b] + f32(1)))


@kernel
def _coherence(features: Features, seen: Observer, out: Reals) -> None:
    """How much of the error still moves in phase with the echo estimate."""
    cross, error, echo = features.cross, features.autos[0], features.autos[1]
    for b in range(BANDS):
        cross[b] += scaled(seen.cross[b] - cross[b], COHERENCE_SMOOTHING)
        error[b] += COHERENCE_SMOOTHING * (seen.error[b] - error[b])
        echo[b] += COHERENCE_SMOOTHING * (seen.echo[b] - echo[b])
        relative = scaled(cross[b], f32(1) / (math.sqrt(error[b]) * math.sqrt(echo[b]) + TINY))
        out[b] = f32(3) * math.sqrt(power(relative)) - f32(1)


@kernel
def _limited(bels: float) -> float:
    return clamp(bels, f32(-3.5), f32(3.5))
