"""Measures, band by band, the signals that the suppressor reasons from."""

from typing import NamedTuple

import numpy as np

from aec.canceller.common.dsp import Reals, Spectra, clear, f32, reals, spectra
from aec.canceller.common.fft import Fft, fft, new_fft
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import History, emphasis, recent
from aec.canceller.suppress.bands import BANDS, CENTRES_HZ, FRAME_BLOCKS, Bands, band_cross, band_power, taper
from aec.kernels.jit import kernel
from aec.kernels.memory import copy


class Observer(NamedTuple):
    error_samples: Reals  # a frame of the filter's output, without its DC
    echo_samples: Reals  # and of the filter's estimate
    frame: Reals  # scratch
    fft: Fft
    spectra: Spectra  # of those two, and of one far channel at a time
    error: Reals  # this and the next four are powers in bands
    echo: Reals
    mic: Reals
    far: Reals  # as it is played, with no delay
    missed: Reals  # the echo that the steady filter expects to have left
    cross: Spectra  # of the error and the echo estimate
    flatten: Reals  # undoes the pre-emphasis
    nearest_bin: np.ndarray  # of the filter, to each band


def new_observer(framing: Framing) -> Observer:
    size = FRAME_BLOCKS * framing.block
    centres = np.clip(CENTRES_HZ, 0, framing.rate / 2) / framing.rate
    tilt = np.abs(1 - emphasis(framing.rate) * np.exp(-2j * np.pi * centres)) ** 2
    return Observer(
        error_samples=reals(size),
        echo_samples=reals(size),
        frame=reals(size),
        fft=new_fft(size),
        spectra=spectra(3, size // 2 + 1),
        error=reals(BANDS),
        echo=reals(BANDS),
        mic=reals(BANDS),
        far=reals(BANDS),
        missed=reals(BANDS),
        cross=spectra(BANDS),
        flatten=(1 / tilt).astype(np.float32),
        nearest_bin=np.rint(2 * framing.block * centres).astype(np.uintp),
    )


@kernel
def observe(seen: Observer, bands: Bands, error: Reals, echo: Reals, far: History, missed: Reals) -> None:
    """Take in a block of the filter's output and estimate. `missed` is the filter's own `expected`."""
    block = len(error)
    for samples in (seen.error_samples, seen.echo_samples):
        copy(samples[block:], samples[:-block])
    copy(echo, seen.echo_samples[-block:])
    copy(error, seen.error_samples[-block:])

    for powers in (seen.error, seen.echo, seen.far):
        clear(powers)
    _add_power(seen, bands, seen.error_samples, seen.spectra[0], seen.error)
    _add_power(seen, bands, seen.echo_samples, seen.spectra[1], seen.echo)
    band_cross(bands, seen.spectra[0], seen.spectra[1], seen.cross)
    for channel in range(len(far.samples)):
        _add_power(seen, bands, recent(far, channel, FRAME_BLOCKS * block, 0), seen.spectra[2], seen.far)
    for band in range(BANDS):
        seen.mic[band] = max(f32(0), seen.error[band] + seen.echo[band] + f32(2) * seen.cross[band].real)
        seen.far[band] *= seen.flatten[band]
        seen.missed[band] = missed[seen.nearest_bin[band]] * seen.flatten[band] / f32(block * block)


@kernel
def _add_power(seen: Observer, bands: Bands, samples: Reals, spectrum: Spectra, powers: Reals) -> None:
    taper(bands, samples, seen.frame)
    fft(seen.fft, seen.frame, spectrum)
    band_power(bands, spectrum, powers)
