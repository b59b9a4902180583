"""The suppressor's view of sound: 32 ms frames, one a block, summed into overlapping bands.

The analysis window is long, to tell a voice's harmonics apart, but leans toward the newest samples.
Only the last block but one is resynthesised, so the added latency is one block. Frames fade into each other briefly:
the sooner one is left, the more its gains have seen of what follows the samples that they act on.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aec.canceller.common.dsp import Reals, Spectra, f32, power, reals
from aec.canceller.common.framing import Framing
from aec.canceller.common.units import blocks_in
from aec.kernels.jit import kernel

FRAME_BLOCKS = blocks_in(0.032)
FADE_SHARE = 0.25  # of a block; a shorter fade would spread a change of gain far beyond its band
CENTRES_HZ = np.concatenate([np.arange(24) * 62.5, np.geomspace(1500, 7700, 36), [9000, 11000, 14000, 18000]])
BANDS = len(CENTRES_HZ)


class Bands(NamedTuple):
    analysis: Reals  # the window, scaled so that powers are the same at every rate
    synthesis: Reals  # of two blocks; times the analysis window, it fades in and then out
    starts: NDArray[np.uintp]  # (BANDS + 1,): the first bin at or above each band's centre
    upper_share: Reals  # of each bin, that goes to the band above it
    scale: Reals  # turns each band's sum into a mean; zero for bands that the rate lacks


@functools.lru_cache
def new_bands(framing: Framing) -> Bands:
    block, size = framing.block, FRAME_BLOCKS * framing.block
    rise, fall = (np.sin(np.pi / 2 * (np.arange(n) + 0.5) / n) for n in (size - block, block))
    analysis = np.concatenate([rise, fall[::-1]]) / block
    fade_in = np.sin(np.pi / 2 * np.minimum(1, (np.arange(block) + 0.5) / (FADE_SHARE * block))) ** 2
    synthesis = np.concatenate([fade_in, 1 - fade_in]) / analysis[-2 * block :]
    position = band_positions(framing.rate, size)
    widths = band_weights(position).sum(axis=0)
    return Bands(
        analysis=analysis.astype(np.float32),
        synthesis=synthesis.astype(np.float32),
        starts=np.searchsorted(position, np.arange(BANDS + 1)).astype(np.uintp),  # unsigned indexes need no wrapping
        upper_share=(position % 1).astype(np.float32),
        scale=np.divide(1, widths, where=widths > 0, out=reals(BANDS)),
    )


def band_positions(rate: int, size: int) -> NDArray[np.float64]:
    """Where each bin lies among the bands' centres."""
    centres = CENTRES_HZ[: np.searchsorted(CENTRES_HZ, rate / 2)]
    return np.interp(np.fft.rfftfreq(size, 1 / rate), centres, np.arange(len(centres)))


def band_weights(positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """The triangular bands as a matrix of (bins, BANDS)."""
    return np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(BANDS)))


@kernel
def taper(bands: Bands, recent: Reals, frame: Reals) -> None:
    for i in range(len(frame)):
        frame[i] = bands.analysis[i] * recent[i]


@kernel
def band_power(bands: Bands, spectrum: Spectra, out: Reals) -> None:
    """Add the spectrum's mean power in each band to `out`."""
    carried = f32(0)
    for band in range(BANDS):
        total = upper = f32(0)
        for k in range(bands.starts[band], bands.starts[band + 1]):
            total += power(spectrum[k])
            upper += bands.upper_share[k] * power(spectrum[k])
        out[band] += (carried + total - upper) * bands.scale[band]
        carried = upper


@kernel
def band_cross(bands: Bands, first: Spectra, second: Spectra, out: Spectra) -> None:
    """The mean of first · second* in each band."""
    carried = np.complex64(0)
    for band in range(BANDS):
        total = upper = np.complex64(0)
        for k in range(bands.starts[band], bands.starts[band + 1]):
            cross = first[k] * second[k].conjugate()
            total += cross
            upper += cross * bands.upper_share[k]
        out[band] = (carried + total - upper) * bands.scale[band]
        carried = upper


@kernel
def spread(bands: Bands, values: Reals, out: Reals) -> None:
    """Interpolate one value a band to one a bin."""
    for band in range(BANDS):
        low, rise = values[band], values[min(band + 1, BANDS - 1)] - values[band]
        for k in range(bands.starts[band], bands.starts[band + 1]):
            out[k] = low + rise * bands.upper_share[k]
