"""Applies the bands' gains to the filter's output, and puts the room's noise back where it was covered.

Only what is taken away is resynthesised, so at a gain of 1 the signal passes bit for bit. Gains that differ between
bands spread a sudden sound over its frame, and so ahead of itself. A ceiling that follows the input cuts that pre-echo.
"""

import functools
from typing import NamedTuple

import numpy as np

from aec.canceller.common.dsp import Reals, Spectra, clamp, f32, reals, scaled, spectra
from aec.canceller.common.fft import Fft, ifft, new_fft
from aec.canceller.common.framing import Framing
from aec.canceller.common.record import Record
from aec.canceller.common.units import fading
from aec.canceller.suppress.bands import Bands, spread
from aec.canceller.suppress.gains import Plan
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

HISS_LENGTH = 8192  # places to start reading the stored noise from
# Random frames add in power, not amplitude, and lack the analysis window's loss. This follows from FADE_SHARE.
OVERLAP_GAIN = 1.42
HEADROOM = 2.0  # over the input's recent peak, since turning some bands down can raise a waveform's crest
PEAK_MEMORY = fading(0.03)


class SynthesisScalars(Record):
    seed: int = 1
    peak: float = 0.0


class Synthesis(NamedTuple):
    gains: Reals  # the plan's, in bins
    fill: Reals
    hiss: Spectra
    removed: Spectra
    frame: Reals  # the same in time
    fft: Fft
    pending: Reals  # the last block, which still lacks this frame's share
    ceiling: Reals  # for each of its samples
    scalars: SynthesisScalars


def new_synthesis(framing: Framing, bands: Bands) -> Synthesis:
    bins = len(bands.upper_share)
    return Synthesis(
        gains=reals(bins),
        fill=reals(bins),
        hiss=_hiss(bins),
        removed=spectra(bins),
        frame=reals(len(bands.analysis)),
        fft=new_fft(len(bands.analysis)),
        pending=reals(framing.block),
        ceiling=reals(framing.block),
        scalars=SynthesisScalars(),
    )


@functools.lru_cache
def _hiss(bins: int) -> Spectra:
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, HISS_LENGTH + bins)
    return (OVERLAP_GAIN * np.exp(1j * phases)).astype(np.complex64)


@kernel
def synthesise(synthesis: Synthesis, bands: Bands, plan: Plan, spectrum: Spectra, block: Reals, out: Reals) -> None:
    """Take in a block and the spectrum of the frame that it ends, and put the block before it in `out`."""
    size, frame, window, own = len(block), synthesis.frame, bands.synthesis, synthesis.scalars
    spread(bands, plan.gains, synthesis.gains)
    spread(bands, plan.fill, synthesis.fill)
    own.seed = own.seed * 48271 % (2**31 - 1)  # Park and Miller's generator
    hiss = synthesis.hiss[own.seed % HISS_LENGTH :]
    for k in range(len(spectrum)):
        synthesis.removed[k] = scaled(spectrum[k], f32(1) - synthesis.gains[k]) + scaled(hiss[k], synthesis.fill[k])
    ifft(synthesis.fft, synthesis.removed, frame)
    older, newer, falling = frame[-2 * size :], frame[-size:], window[size:]
    for i in range(size):
        out[i] = clamp(synthesis.pending[i] - window[i] * older[i], -synthesis.ceiling[i], synthesis.ceiling[i])
        synthesis.pending[i] = block[i] - falling[i] * newer[i]
    _follow_peaks(synthesis, block)


@kernel
def pass_through(synthesis: Synthesis, block: Reals, out: Reals) -> None:
    copy(synthesis.pending, out)
    copy(block, synthesis.pending)
    _follow_peaks(synthesis, block)


@kernel
def _follow_peaks(synthesis: Synthesis, block: Reals) -> None:
    peak = f32(PEAK_MEMORY * synthesis.scalars.peak)
    for i in range(len(block)):
        peak = max(peak, abs(block[i]))
        synthesis.ceiling[i] = f32(HEADROOM) * peak
    synthesis.scalars.peak = peak
