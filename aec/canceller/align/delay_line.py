"""The far end as the filter sees it: delayed by a fractional number of samples, and as spectra."""

from typing import NamedTuple

import numpy as np

from aec.canceller.dsp import Reals, Scalars, Spectra, clamp, copy, f32, fft, power, reals, scalars, spectra
from aec.canceller.framing import Framing
from aec.canceller.history import History, recent
from aec.jit import kernel

REACH = 12  # samples that the interpolator reads on each side; also the shortest delay
PHASES = 512  # steps per sample: rounding to one errs by -60 dB at half the Nyquist frequency


def _interpolators() -> Reals:
    """Hann-windowed sincs, one for each fraction of a sample."""
    distance = np.arange(2 * REACH) - REACH + np.arange(PHASES)[:, None] / PHASES
    return (np.sinc(distance) * np.cos(np.pi * distance / (2 * REACH)) ** 2).astype(np.float32)


_INTERPOLATORS = _interpolators()


class DelayLine(NamedTuple):
    window: Reals  # (channels, 2 · block): the last two delayed blocks
    spectra: Spectra  # (channels, partitions, bins): a ring of the windows' spectra
    powers: Reals  # their squared magnitudes
    now: Scalars


def new_delay_line(framing: Framing, longest: int) -> DelayLine:
    shape = framing.channels, framing.partitions, framing.bins
    now = scalars(delay=float((REACH + framing.lookahead) // 2), longest=longest, newest=0)
    return DelayLine(reals(framing.channels, 2 * framing.block), spectra(*shape), reals(*shape), now)


@kernel
def slot(line: DelayLine, partition: int) -> int:
    """Where in the ring the spectrum is that is `partition` blocks old."""
    index = line.now.newest + partition
    return index if index < line.spectra.shape[1] else index - line.spectra.shape[1]


@kernel
def advance(line: DelayLine, far: History, age: int) -> None:
    """Take in the delayed block that ended `age` samples ago."""
    block = line.window.shape[1] // 2
    line.now.newest = slot(line, line.spectra.shape[1] - 1)
    whole, phase = divmod(int(line.now.delay * PHASES + 0.5), PHASES)
    for channel in range(len(line.window)):
        window, spectrum = line.window[channel], line.spectra[channel, line.now.newest]
        copy(window[block:], window[:block])
        source = recent(far, channel, block + 2 * REACH, age + whole - REACH)
        _interpolate(source, _INTERPOLATORS[phase], window[block:])
        fft(window, spectrum)
        powers = line.powers[channel, line.now.newest]
        for k in range(len(powers)):
            powers[k] = power(spectrum[k])


@kernel
def _interpolate(source: Reals, taps: Reals, out: Reals) -> None:
    for i in range(len(out)):
        out[i] = f32(0)
    for j in range(len(taps)):
        tap, shifted = taps[j], source[j:]
        for i in range(len(out)):
            out[i] += tap * shifted[i]


@kernel
def nudge(line: DelayLine, samples: float) -> None:
    """Change the delay of the blocks to come."""
    line.now.delay = clamp(line.now.delay + samples, float(REACH), float(line.now.longest))


@kernel
def reachable(line: DelayLine, samples: int) -> int:
    """As much of a move by `samples` as the line's limits allow."""
    return clamp(samples, -int(line.now.delay - REACH), int(line.now.longest - line.now.delay))


@kernel
def refill(line: DelayLine, far: History) -> None:
    """Make the past blocks look as if the delay had always been what it is now."""
    for blocks_ago in range(line.spectra.shape[1], -1, -1):
        advance(line, far, blocks_ago * (line.window.shape[1] // 2))
