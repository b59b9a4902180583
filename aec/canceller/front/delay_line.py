"""The far end as the filter sees it: delayed by a fractional number of samples, and as spectra."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aec.canceller.front.dsp import Reals, Scalars, Spectra, clamp, clear, fft, new_scalars, reals, spectra
from aec.canceller.front.framing import Framing
from aec.canceller.front.history import History, recent
from aec.kernels.jit import inlined, kernel
from aec.kernels.lanes import lanes, squared
from aec.kernels.memory import copy

REACH = 12  # samples that the interpolator reads on each side; also the shortest delay
PHASES = 512  # steps per sample: rounding to one errs by -60 dB at half the Nyquist frequency


def _interpolators() -> Reals:
    """Hann-windowed sincs, one for each fraction of a sample."""
    distance = np.arange(2 * REACH) - REACH + np.arange(PHASES)[:, None] / PHASES
    return (np.sinc(distance) * np.cos(np.pi * distance / (2 * REACH)) ** 2).astype(np.float32)


_INTERPOLATORS = _interpolators()


class DelayLine(NamedTuple):
    window: Reals  # (channels, 2 · block): the last two delayed blocks
    spectra: Spectra  # (channels · partitions, bins): of the last windows
    powers: Reals  # their squared magnitudes
    order: NDArray[np.intp]  # the row of `spectra` that each partition of a filter meets
    scalars: Scalars


def new_delay_line(framing: Framing) -> DelayLine:
    shape = framing.channels * framing.partitions, framing.bins
    scalars = new_scalars(delay=float((REACH + framing.lookahead) // 2), longest=framing.lags * framing.block)
    return DelayLine(
        reals(framing.channels, 2 * framing.block), spectra(*shape), reals(*shape), np.arange(shape[0]), scalars
    )


@kernel
def advance(line: DelayLine, far: History, age: int) -> None:
    """Add to the window the delayed block that ended `age` samples ago."""
    block = line.window.shape[1] // 2
    whole, phase = divmod(int(line.scalars.delay * PHASES + 0.5), PHASES)
    for channel in range(len(line.window)):
        window = line.window[channel]
        copy(window[block:], window[:block])
        source = recent(far, channel, block + 2 * REACH, age + whole - REACH)
        _interpolate(source, _INTERPOLATORS[phase], window[block:])


@kernel
def store(line: DelayLine, channel: int, spectrum: Spectra) -> None:
    """Make the window's spectrum that of the channel's first partition."""
    partitions = len(line.order) // len(line.window)
    row = _recycle_oldest(line.order[channel * partitions : (channel + 1) * partitions])
    copy(spectrum, line.spectra[row])
    powers = lanes(line.powers[row])
    for k in range(len(powers)):
        powers[k] = squared(lanes(spectrum)[k])


@kernel
def _recycle_oldest(order: NDArray[np.intp]) -> int:
    oldest = order[-1]
    for partition in range(len(order) - 1, 0, -1):
        order[partition] = order[partition - 1]
    order[0] = oldest
    return oldest


@kernel
def _interpolate(source: Reals, taps: Reals, out: Reals) -> None:
    clear(out)
    for j in range(len(taps)):
        tap, shifted = taps[j], source[j:]
        for i in range(len(out)):
            out[i] += tap * shifted[i]


@kernel
def nudge(line: DelayLine, samples: float) -> None:
    """Change the delay of the blocks to come."""
    line.scalars.delay = clamp(line.scalars.delay + samples, float(REACH), float(line.scalars.longest))


@kernel
def reachable(line: DelayLine, samples: int) -> int:
    """As much of a move by `samples` as the line's limits allow."""
    return clamp(samples, -int(line.scalars.delay - REACH), int(line.scalars.longest - line.scalars.delay))


@inlined
def refill(line: DelayLine, far: History, scratch: Spectra) -> None:
    """Make the past blocks look as if the delay had always been what it is now."""
    for blocks_ago in range(len(line.order) // len(line.window), -1, -1):
        advance(line, far, blocks_ago * (line.window.shape[1] // 2))
        for channel in range(len(line.window)):
            fft(line.window[channel], scratch)
            store(line, channel, scratch)
