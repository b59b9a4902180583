"""Evidence for each lag from the waveforms: whitened cross-spectra of a signal and the far end (GCC-PHAT in blocks).

Only the lowest 4 kHz are used, so the cost is the same at every rate.
"""

from typing import NamedTuple

from aec.canceller.common.dsp import TINY, Reals, Spectra, dot, energy, f32, loudest, power, reals, scaled, spectra
from aec.canceller.common.fft import Fft, ifft, new_fft
from aec.canceller.common.record import Record
from aec.canceller.common.units import bins_in, smoothing
from aec.kernels.jit import kernel
from aec.kernels.lanes import LANES, conjugate_times, lanes
from aec.kernels.memory import copy

BINS = bins_in(4000)
LOWEST_BIN = bins_in(125)  # hum and rumble lie under it
LEVEL_SMOOTHING = f32(smoothing(0.4))
QUIET_SHARE = f32(0.1)  # bins further under their usual power than this count for less
MEMORY = 1 - 1 / 80  # for each block taken in; short enough for 500 ppm of drift not to smear the phases


class CoherenceScalars(Record):
    newest: int = 0  # in the rings
    memory: float = 0.0  # the share of the sums that the next block keeps


class Coherence(NamedTuple):
    far: Spectra  # (channels, lags, BINS): a ring, whitened
    far_energies: Reals  # (lags,): the same ring
    far_levels: Reals  # (channels, BINS): the usual power
    level: Reals  # the signal's usual power
    cross: Spectra  # (channels, lags, BINS)
    chance: Reals  # (lags,): the energy that `cross` would have for unrelated signals
    scores: Reals  # its real energy over that
    spectrum: Spectra  # scratch, as is the next
    correlation: Reals
    fft: Fft
    scalars: CoherenceScalars


def new_coherence(channels: int, lags: int) -> Coherence:
    return Coherence(
        far=spectra(channels, lags, BINS),
        far_energies=reals(lags),
        far_levels=reals(channels, BINS),
        level=reals(BINS),
        cross=spectra(channels, lags, BINS),
        chance=reals(lags),
        scores=reals(lags),
        spectrum=spectra(BINS + 1),
        correlation=reals(2 * BINS),
        fft=new_fft(2 * BINS),
        scalars=CoherenceScalars(),
    )


@kernel
def add_far(coherence: Coherence, far: Spectra) -> None:
    """Take in the spectrum of each channel's last two blocks."""
    newest = coherence.scalars.newest = (coherence.scalars.newest - 1) % len(coherence.chance)
    coherence.far_energies[newest] = 0
    for channel in range(len(far)):
        _whiten(far[channel], coherence.far_levels[channel], coherence.far[channel, newest])
        coherence.far_energies[newest] += energy(coherence.far[channel, newest])


@kernel
def correlate(coherence: Coherence, spectrum: Spectra) -> None:
    """Take in the spectrum of a block of the signal, zero-padded in front."""
    whitened, chance, lags = coherence.spectrum[:BINS], coherence.chance, len(coherence.chance)
    _whiten(spectrum, coherence.level, whitened)
    signal, signal_power, kept = lanes(whitened), energy(whitened) / f32(BINS), f32(coherence.scalars.memory)
    coherence.scalars.memory = MEMORY
    for lag in range(lags):
        index = coherence.scalars.newest + lag
        index -= lags * (index >= lags)
        chance[lag] = kept * kept * chance[lag] + signal_power * coherence.far_energies[index]
        for channel in range(len(coherence.far)):
            cross, far = lanes(coherence.cross[channel, lag]), lanes(coherence.far[channel, index])
            for k in range(BINS // LANES):
                cross[k] = kept * cross[k] + conjugate_times(far[k], signal[k])


@kernel
def forget(coherence: Coherence) -> None:
    coherence.scalars.memory = 0


@kernel
def score(coherence: Coherence) -> None:
    """Unrelated signals score about 1 at every lag."""
    for lag in range(len(coherence.scores)):
        total = f32(0)
        for channel in range(len(coherence.cross)):
            total += energy(coherence.cross[channel, lag][:BINS])
        coherence.scores[lag] = total / (coherence.chance[lag] + f32(BINS))


@kernel
def peak_within(coherence: Coherence, lag: int) -> tuple[float, float]:
    """Where near that lag the correlation peaks, in blocks, and how far over its mean power."""
    offset, sharpness = 0, 0.0
    spectrum, correlation = coherence.spectrum, coherence.correlation
    for channel in range(len(coherence.cross)):
        copy(coherence.cross[channel, lag], spectrum[:BINS])
        ifft(coherence.fft, spectrum, correlation)
        peak = loudest(correlation)
        ratio = correlation[peak] ** 2 * len(correlation) / (dot(correlation, correlation) + TINY)
        if ratio > sharpness:
            offset, sharpness = (peak + BINS // 2) % (2 * BINS) - BINS // 2, ratio
    return lag + offset / BINS, sharpness


@kernel
def _whiten(spectrum: Spectra, level: Reals, out: Spectra) -> None:
    for k in range(BINS):
        level[k] += LEVEL_SMOOTHING * (power(spectrum[k]) - level[k])
        scale = (power(spectrum[k]) + QUIET_SHARE * level[k] + TINY) ** f32(-0.5)
        out[k] = scaled(spectrum[k], scale * f32(k >= LOWEST_BIN))
