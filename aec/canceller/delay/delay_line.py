"""The far end as the filter sees it: delayed by a fractional number of samples, and as spectra."""

from typing import NamedTuple

import numpy as np

from aec.canceller.common.dsp import Reals, Spectra, clamp, f32, mean, reals, spectra
from aec.canceller.common.fft import Fft, fft, new_fft
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import History, recent
from aec.canceller.common.record import Record
from aec.kernels.jit import kernel
from aec.kernels.lanes import lanes, squared
from aec.kernels.memory import copy

REACH = 12  # samples that the interpolator reads on each side; also the shortest delay
PHASES = 512  # steps per sample: rounding to one errs by -60 dB at half the Nyquist frequency


def _interpolators() -> Reals:
    """Hann-windowed sincs, one for each fraction of a sample."""
    distance = np.arange(2 * REACH) - REACH + np.arange(PHASES)[:, None] / PHASES
    return (np.sinc(distance) * np.cos(np.pi * distance / (2 * REACH)) ** 2).astype(np.float32)


_INTERPOLATORS = _interpolators()


class DelayScalars(Record):
    delay: float  # in samples
    longest: int
    rows: int  # of the ring, that are in use
    newest: int = 0
    moves: int = 0  # so far, of the delay by more than a drift


class DelayLine(NamedTuple):
    window: Reals  # (channels, 2 · block): the last two delayed blocks
    spectra: Spectra  # of the last windows: a ring of (partitions · channels, bins)
    powers: Reals  # their squared magnitudes
    means: Reals  # of each row of those
    fft: Fft
    scalars: DelayScalars


def new_delay_line(framing: Framing) -> DelayLine:
    channels, shape = framing.channels, (framing.most_rows, framing.bins)
    scalars = DelayScalars(
        delay=(REACH + framing.lookahead) // 2, longest=framing.lags * framing.block, rows=framing.partitions * channels
    )
    window, plan = reals(channels, 2 * framing.block), new_fft(2 * framing.block)
    return DelayLine(window, spectra(*shape), reals(*shape), reals(shape[0]), plan, scalars)


@kernel
def slot(line: DelayLine, row: int) -> int:
    """The row of `spectra` and `powers` that this row of a filter meets."""
    index = line.scalars.newest + row
    return index - line.scalars.rows * (index >= line.scalars.rows)


@kernel
def advance(line: DelayLine, far: History, age: int) -> None:
    """Take in the delayed block that ended `age` samples ago. Its window becomes the first partition's."""
    block = line.window.shape[1] // 2
    whole, phase = divmod(int(line.scalars.delay * PHASES + 0.5), PHASES)
    for channel in range(len(line.window)):
        window = line.window[channel]
        copy(window[block:], window[:block])
        source = recent(far, channel, block + 2 * REACH, age + whole - REACH)
        _interpolate(source, _INTERPOLATORS[phase], window[block:])
    _store(line)


@kernel
def _store(line: DelayLine) -> None:
    newest = line.scalars.newest = (line.scalars.newest - len(line.window)) % line.scalars.rows
    for channel in range(len(line.window)):
        fft(line.fft, line.window[channel], line.spectra[newest + channel])
        spectrum, powers = lanes(line.spectra[newest + channel]), lanes(line.powers[newest + channel])
        for k in range(len(powers)):
            powers[k] = squared(spectrum[k])
        line.means[newest + channel] = mean(line.powers[newest + channel])


@kernel
def _interpolate(source: Reals, taps: Reals, out: Reals) -> None:
    for i in range(len(out)):
        total = f32(0)
        for j in range(2 * REACH):
            total += taps[j] * source[np.uintp(i + j)]
        out[i] = total


@kernel
def nudge(line: DelayLine, samples: float) -> None:
    """Change the delay of the blocks to come."""
    line.scalars.delay = clamp(line.scalars.delay + samples, float(REACH), float(line.scalars.longest))


@kernel
def refill(line: DelayLine, far: History, partitions: int) -> None:
    """Make the past blocks look as if the delay and the filters' length had always been what they are now."""
    line.scalars.moves += 1
    line.scalars.rows, line.scalars.newest = partitions * len(line.window), 0
    for blocks_ago in range(partitions, -1, -1):
        advance(line, far, blocks_ago * (line.window.shape[1] // 2))
