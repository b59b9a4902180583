"""Whitened cross-spectra between a signal and the far end, one for each block of lag (GCC-PHAT in pieces).

Only the lowest 4 kHz are used, so the cost is the same at every rate.
"""

from typing import NamedTuple

from aec.canceller.front.dsp import (
    TINY,
    Reals,
    Scalars,
    Spectra,
    energy,
    f32,
    new_scalars,
    power,
    reals,
    scaled,
    spectra,
)
from aec.canceller.front.framing import Framing
from aec.canceller.front.units import bins_in, smoothing
from aec.kernels.jit import kernel
from aec.kernels.lanes import conjugate_times, lanes

BINS = bins_in(4000)
LOWEST_BIN = bins_in(125)  # hum and rumble lie under it
LEVEL_SMOOTHING = f32(smoothing(0.4))
QUIET_SHARE = f32(0.1)  # bins further under their usual power than this count for less


class FarRing(NamedTuple):
    spectra: Spectra  # (channels, lags, BINS), whitened
    energies: Reals  # (lags,)
    levels: Reals  # (channels, BINS): the usual power
    scalars: Scalars


class Correlator(NamedTuple):
    cross: Spectra  # (channels, lags, BINS)
    chance: Reals  # (lags,): the energy that `cross` would have for unrelated signals
    scores: Reals  # its real energy over that
    level: Reals  # the signal's usual power
    whitened: Spectra


def new_far_ring(framing: Framing) -> FarRing:
    channels, lags = framing.channels, framing.lags
    return FarRing(spectra(channels, lags, BINS), reals(lags), reals(channels, BINS), new_scalars(newest=0))


def new_correlator(framing: Framing) -> Correlator:
    lags = framing.lags
    return Correlator(spectra(framing.channels, lags, BINS), reals(lags), reals(lags), reals(BINS), spectra(BINS))


@kernel
def remember(ring: FarRing, far: Spectra) -> None:
    newest = ring.scalars.newest = (ring.scalars.newest - 1) % len(ring.energies)
    ring.energies[newest] = 0
    for channel in range(len(far)):
        _whiten(far[channel], ring.levels[channel], ring.spectra[channel, newest])
        ring.energies[newest] += energy(ring.spectra[channel, newest])


@kernel
def correlate(correlator: Correlator, ring: FarRing, spectrum: Spectra, memory: float) -> None:
    """Add a block of the signal to what is left, by the factor `memory`, of the earlier ones."""
    _whiten(spectrum, correlator.level, correlator.whitened)
    lags, signal, kept = len(correlator.chance), lanes(correlator.whitened), f32(memory)
    signal_power = energy(correlator.whitened) / f32(BINS)
    for lag in range(lags):
        index = ring.scalars.newest + lag
        index -= lags * (index >= lags)
        correlator.chance[lag] = kept * kept * correlator.chance[lag] + signal_power * ring.energies[index]
        for channel in range(len(ring.spectra)):
            cross, far = lanes(correlator.cross[channel, lag]), lanes(ring.spectra[channel, index])
            for k in range(len(cross)):
                cross[k] = kept * cross[k] + conjugate_times(far[k], signal[k])


@kernel
def score(correlator: Correlator) -> None:
    """Unrelated signals score about 1 at every lag."""
    for lag in range(len(correlator.scores)):
        total = f32(0)
        for channel in range(len(correlator.cross)):
            total += energy(correlator.cross[channel, lag])
        correlator.scores[lag] = total / (correlator.chance[lag] + f32(BINS))


@kernel
def _whiten(spectrum: Spectra, level: Reals, out: Spectra) -> None:
    for k in range(LOWEST_BIN, BINS):
        level[k] += LEVEL_SMOOTHING * (power(spectrum[k]) - level[k])
        out[k] = scaled(spectrum[k], (power(spectrum[k]) + QUIET_SHARE * level[k] + TINY) ** f32(-0.5))
