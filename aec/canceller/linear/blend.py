"""Applies the weighing of the filters bin by bin, to pick the echo estimate that is subtracted.

It is the steady filter's, unless the nimble filter's, or none at all, makes the mic clearly quieter.
So the output is not louder than the mic, even while both filters are wrong.
"""

from typing import NamedTuple

from aec.canceller.common.dsp import TINY, Reals, Spectra, clamp, f32, power, reals, scaled, spectra
from aec.canceller.common.fft import ifft
from aec.canceller.common.framing import Framing
from aec.canceller.common.units import smoothing
from aec.canceller.linear.filters import Filters
from aec.canceller.state import EchoState
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

SMOOTHING = f32(smoothing(0.0185))
MARGIN = f32(0.3)  # a rival must be this much quieter to count, or chance would chip at the local voice
SLOPE = f32(5)  # and has taken over when it leaves half as much
UNDER_A_VOICE = f32(2)  # the nimble filter can learn a held vowel, so there it must win by up to 5 dB more
UNPROVEN = f32(4)  # filters that have lately done no good, as on a headset, must win by 6 dB more


class Blend(NamedTuple):
    left: Reals  # (3, bins): the recent power left by the steady filter, the nimble one, and no filter
    spectrum: Spectra  # of the estimate
    residual: Spectra  # of what it leaves


def new_blend(framing: Framing) -> Blend:
    return Blend(reals(3, framing.bins), spectra(framing.bins), spectra(framing.bins))


@kernel
def choose(blend: Blend, state: EchoState, filters: Filters, mic: Spectra, echo: Reals) -> None:
    """From the two filters' errors and the mic, write one block of `echo`."""
    steady, nimble, window = filters.steady.error, filters.nimble.error, filters.window
    by_steady, by_nimble, by_none = blend.left[0], blend.left[1], blend.left[2]
    if not state.absent_blocks:
        _follow_power(steady, window, by_steady)
        _follow_power(nimble, window, by_nimble)
        _follow_power(mic, window, by_none)
    handicap = f32(1) if state.reduction > 0 else UNPROVEN
    for k in range(len(mic)):
        doubted = by_nimble[k] * (f32(1) + UNDER_A_VOICE * min(f32(1), by_steady[k] / (by_none[k] + TINY)))
        error = steady[k] + scaled(nimble[k] - steady[k], _lead(doubted, by_steady[k]))
        by_filter = handicap * min(by_steady[k], doubted)
        blend.spectrum[k] = scaled(mic[k] - error, f32(1) - _lead(by_none[k], by_filter))
    for k in range(len(mic)):
        blend.residual[k] = mic[k] - blend.spectrum[k]
    ifft(filters.fft, blend.spectrum, window)
    copy(window[len(echo) :], echo)


@kernel
def _lead(rival: float, holder: float) -> float:
    return clamp(SLOPE * (f32(1) - MARGIN - rival / (holder + TINY)), f32(0), f32(1))


@kernel
def _follow_power(spectrum: Spectra, padded: Reals, level: Reals) -> None:
    """Smooth the spectrum's power over time, and over five neighbouring bins."""
    bins = len(spectrum)
    padded[0] = padded[1] = padded[bins + 2] = padded[bins + 3] = 0
    for k in range(bins):
        padded[k + 2] = power(spectrum[k])
    for k in range(bins):
        level[k] += SMOOTHING * (padded[k] + padded[k + 1] + padded[k + 2] + padded[k + 3] + padded[k + 4] - level[k])
