"""The echo network's inputs. Each level is relative to another, so that loudness does not matter."""

import math
from typing import NamedTuple

from aec.canceller.common.dsp import TINY, Reals, Spectra, clamp, dot, f32, power, reals, scaled, spectra
from aec.canceller.common.units import BLOCK_S, blocks_in, smoothing
from aec.canceller.delay.likeness import HARMONIC_BAND, HARMONICS, fast_match, slow_match
from aec.canceller.delay.locator import Locator
from aec.canceller.state import EchoState
from aec.canceller.suppress import levels as rows
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.bels import limited
from aec.canceller.suppress.levels import BandLevels
from aec.canceller.suppress.observer import Observer
from aec.canceller.suppress.playback import Playback
from aec.kernels.jit import kernel

BAND_FEATURES = 15
CALL_FEATURES = 32
FEATURES = BAND_FEATURES * BANDS + CALL_FEATURES

COHERENCE_SMOOTHING = f32(smoothing(0.036))
SAME_LAG_BLOCKS = blocks_in(0.024)


class EchoFeatures(NamedTuple):
    values: Reals  # (FEATURES,): BAND_FEATURES rows of BANDS, then the call's features
    cross: Spectra  # of the error and the echo estimate; smoothed, as are their powers in `autos`
    autos: Reals


def new_echo_features() -> EchoFeatures:
    return EchoFeatures(reals(FEATURES), spectra(BANDS), reals(2, BANDS))


@kernel
def describe_bands(features: EchoFeatures, seen: Observer, levels: BandLevels) -> None:
    out, bels, error = features.values, levels.bels, levels.bels[rows.ERROR]
    far_leak, echo_leak, worst_leak = levels.leaks.far.bels, levels.leaks.echo.bels, levels.leaks.worst.bels
    mic_peak, far_peak = f32(levels.mic_peak.bels), f32(levels.far_peak.bels)
    for b in range(BANDS):
        out[b] = (error[b] - mic_peak + f32(3)) / f32(2)
        out[b + BANDS] = (bels[rows.FAR_DUE, b] - far_peak + f32(3)) / f32(2)
        out[b + 2 * BANDS] = (bels[rows.FAR_HELD, b] - far_peak + f32(2)) / f32(2)
        out[b + 3 * BANDS] = limited(error[b] - bels[rows.NOISE, b] - f32(1))
        out[b + 4 * BANDS] = limited(f32(1.5) * (bels[rows.MIC, b] - error[b]))
        out[b + 5 * BANDS] = limited(bels[rows.ECHO, b] - error[b])
        out[b + 6 * BANDS] = limited(bels[rows.MISSED, b] - error[b] + f32(1))
    for b in range(BANDS):
        out[b + 7 * BANDS] = limited(bels[rows.FAR_TAIL, b] + far_leak[b] - error[b])
        out[b + 8 * BANDS] = limited(bels[rows.FAR_DUE, b] + far_leak[b] - error[b])
        out[b + 9 * BANDS] = limited(bels[rows.FAR_TAIL, b] + worst_leak[b] - error[b])
        out[b + 10 * BANDS] = limited(bels[rows.ECHO_TAIL, b] + echo_leak[b] - error[b])
        out[b + 11 * BANDS] = limited(echo_leak[b])
        out[b + 12 * BANDS] = limited(error[b] - bels[rows.ERROR_HELD, b])
        out[b + 13 * BANDS] = levels.ripples[rows.ERROR, b]
    _coherence(features, seen, out[14 * BANDS :])


@kernel
def describe_call(
    features: EchoFeatures, state: EchoState, locator: Locator, playback: Playback, levels: BandLevels, lag: int
) -> None:
    """Fill the features that hold for all bands: what is known of the echo, and for how long it has been."""
    out, candidate = features.values[-CALL_FEATURES:], locator.candidate
    contours, harmonics = locator.likeness.contours, locator.likeness.harmonics
    best, fast_lag = candidate.blocks, locator.likeness.scalars.fast_lag
    out[0], out[1], out[2], out[3] = state.found, state.has_kept, state.working_blocks > 0, state.locked
    out[4] = min(state.misfit_blocks * BLOCK_S / 0.24, 1.0)
    out[5] = min(candidate.polls / 2, 1.0)
    out[6] = min(math.log(candidate.coherence + 0.5), 3.0)
    out[7] = math.log(candidate.sharpness / 8 + 0.25)
    out[8] = 2 * math.log10((state.mic_energy + TINY) / (state.steady_energy + TINY))
    out[9] = 4 * math.log10((state.nimble_energy + TINY) / (state.steady_energy + TINY))
    out[10] = 3 * state.reduction

    out[11], out[12] = 4 * slow_match(contours, lag), 4 * slow_match(contours, best)
    out[13], out[14] = 6 * slow_match(harmonics, lag), 6 * slow_match(harmonics, best)
    out[15], out[16] = 2 * fast_match(contours, lag), 2 * fast_match(contours, fast_lag)
    out[17], out[18] = 4 * fast_match(harmonics, lag), 4 * fast_match(harmonics, fast_lag)
    out[19] = 3 * _same_pitch(levels.ripples[rows.ERROR], levels.ripples[rows.FAR_DUE])
    out[20] = 3 * _same_pitch(levels.ripples[rows.ERROR], levels.ripples[rows.ECHO])
    out[21] = abs(lag - best) <= SAME_LAG_BLOCKS
    out[22] = abs(lag - fast_lag) <= SAME_LAG_BLOCKS
    out[23] = state.suspect_blocks == 0 or not state.far_active

    out[24], out[25] = _how_long(lag), _how_long(fast_lag)
    out[26], out[27] = _how_long(playback.played_blocks), _how_long(state.absent_blocks) + state.interrupted
    out[28], out[29] = _how_long(playback.quiet_blocks), _how_long(playback.started_blocks)
    out[30] = min(state.blocks * BLOCK_S / 1.6, 1.0)
    out[31] = clamp(levels.far_peak.bels / 2 + 3.5, -2.0, 0.0)  # so faint a far end is mostly just hiss
    for i in range(CALL_FEATURES):
        out[i] = limited(out[i])


@kernel
def _how_long(blocks: int) -> float:
    """From -1 for no time to 1.5 for three seconds and more."""
    return min(0.6 * math.log(1 + blocks * BLOCK_S / 0.05) - 1, 1.5)


@kernel
def _same_pitch(first: Reals, second: Reals) -> float:
    a, b = first[HARMONIC_BAND : HARMONIC_BAND + HARMONICS], second[HARMONIC_BAND : HARMONIC_BAND + HARMONICS]
    return dot(a, b) / math.sqrt(dot(a, a) * dot(b, b) + f32(1))


@kernel
def _coherence(features: EchoFeatures, seen: Observer, out: Reals) -> None:
    """How much of the error still moves in phase with the echo estimate."""
    cross, error, echo = features.cross, features.autos[0], features.autos[1]
    for b in range(BANDS):
        cross[b] += scaled(seen.cross[b] - cross[b], COHERENCE_SMOOTHING)
        error[b] += COHERENCE_SMOOTHING * (seen.error[b] - error[b])
        echo[b] += COHERENCE_SMOOTHING * (seen.echo[b] - echo[b])
        relative = scaled(cross[b], f32(1) / (math.sqrt(error[b]) * math.sqrt(echo[b]) + TINY))
        out[b] = f32(3) * math.sqrt(power(relative)) - f32(1)
