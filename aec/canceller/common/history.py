"""The recent past of a signal, pre-emphasised, in a ring that reads as one piece.

Speech has most of its power in the bass. Tilting far and mic alike leaves the echo path as it is,
and stops the bass from leaking over the treble in the filter's unwindowed FFTs.
"""

import math
from typing import NamedTuple

import numpy as np

from aec.canceller.common.dsp import Reals, f32, mean, reals
from aec.canceller.common.record import Record
from aec.canceller.common.units import smoothing
from aec.kernels.jit import inlined, kernel

EMPHASIS_CORNER_HZ = 270.0  # a coefficient of 0.9 at 16 kHz
OFFSET_SMOOTHING = f32(smoothing(1.0))  # DC is followed too slowly to turn the phase of bass


class HistoryScalars(Record):
    emphasis: float
    end: int = 0  # where the next block goes


class History(NamedTuple):
    samples: Reals  # (channels, 2 · length): the ring is stored twice over, so that no read wraps
    last_input: Reals
    offset: Reals
    scalars: HistoryScalars


def emphasis(rate: int) -> np.float32:
    """The coefficient a of the filter x[n] - a · x[n - 1]."""
    return f32(math.exp(-2 * math.pi * EMPHASIS_CORNER_HZ / rate))


def new_history(rate: int, channels: int, block: int, blocks: int) -> History:
    scalars = HistoryScalars(emphasis=float(emphasis(rate)))
    return History(reals(channels, 2 * blocks * block), reals(channels), reals(channels), scalars)


@kernel
def append(history: History, block: Reals, size: int) -> None:
    """Add the first `size` samples of a block of shape (channels, samples)."""
    length, end = history.samples.shape[1] // 2, history.scalars.end
    emphasis = f32(history.scalars.emphasis)
    for channel in range(len(block)):
        raw, offset = block[channel], history.offset[channel]
        first, second = history.samples[channel][end : end + size], history.samples[channel][end + length :]
        first[0] = second[0] = raw[0] - emphasis * history.last_input[channel] - offset
        for i in range(1, size):
            first[i] = second[i] = raw[i] - emphasis * raw[i - 1] - offset
        history.last_input[channel] = raw[size - 1]
        history.offset[channel] += OFFSET_SMOOTHING * mean(first)
    history.scalars.end = (end + size) % length


@inlined
def recent(history: History, channel: int, count: int, age: int) -> Reals:
    """A view of `count` samples, the last of which is `age` samples old."""
    stop = history.scalars.end + history.samples.shape[1] // 2 - age
    return history.samples[channel][stop - count : stop]
