"""Resampling for the microphone's path, where soxr's batches would add up to 40 ms."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aec.kernels.jit import entry, kernel, specialise
from aec.live.devices.device import Samples

HALF_WIDTH = 32  # samples of the slower rate on each side, which is also the delay
PHASES = 4096  # taking the nearest one errs by less than -70 dB
KAISER_BETA = 8.0  # 80 dB of stop band
PASSBAND = 0.94  # of the slower rate's, when the rates differ
CHUNK = 1024  # frames that are taken in at a time


class Resampler:
    """Windowed-sinc interpolation whose ratio may change from block to block. At a ratio of one it only delays."""

    def __init__(self, rate_in: int, rate_out: int, channels: int) -> None:
        self._step = rate_in / rate_out
        self._state = sincs(self._step), new_history(channels, self._step), np.zeros(1)
        example = np.zeros((1, channels), np.float32)
        self._resample = specialise(_resample, *self._state, example, 1.0, example)

    def process(self, frames: Samples, speed: float = 1.0) -> Samples:
        """A `speed` above one gives fewer frames."""
        step = self._step * speed
        out = np.empty((math.ceil(len(frames) / step) + 1, len(self._state[1])), np.float32)
        return out[: self._resample(*self._state, np.ascontiguousarray(frames, np.float32), step, out)]


@lru_cache(maxsize=4)
def sincs(step: float) -> Samples:
    """The interpolating filter at each phase, for so many input frames to an output frame."""
    stretch = max(1.0, step)
    cutoff = 1.0 if step == 1 else PASSBAND / stretch
    half, phases = math.ceil(HALF_WIDTH * stretch), math.ceil(PHASES / stretch)
    offsets = np.arange(1 - half, half + 1) - np.linspace(0, 1, phases + 1)[:, None]
    window = np.i0(KAISER_BETA * np.sqrt(1 - (offsets / half) ** 2)) / np.i0(KAISER_BETA)
    return (cutoff * np.sinc(cutoff * offsets) * window).astype(np.float32)


def new_history(channels: int, step: float = 1.0) -> Samples:
    """The past that the filter reaches, and room for a chunk. It has its channels first."""
    return np.zeros((channels, sincs(step).shape[1] - 1 + CHUNK), np.float32)


@kernel
def resample(
    filters: Samples, history: Samples, phase: NDArray[Any], frames: Samples, step: float, out: Samples
) -> int:
    """Return how many frames were put in `out`. `phase[0]` is where the next one lies, from the next frame taken in."""
    past, count, position = filters.shape[1] - 1, 0, phase[0]
    for start in range(0, len(frames), CHUNK):
        size = min(CHUNK, len(frames) - start)
        made = max(0, math.ceil((size - position) / step - 1e-9))
        for channel in range(len(history)):
            signal = history[channel]
            for i in range(size):
                signal[past + i] = frames[start + i, channel]
            _interpolate(signal, filters, position, step, out[count : count + made, channel])
            for i in range(past):
                signal[i] = signal[size + i]
        count, position = count + made, position + step * made - size
    phase[0] = position
    return count


@kernel
def _interpolate(signal: Samples, filters: Samples, start: float, step: float, out: Samples) -> None:
    if step == 1 and start == 0:
        for i in range(len(out)):
            out[i] = signal[HALF_WIDTH - 1 + i]
        return
    for i in range(len(out)):
        position = start + step * i
        whole = int(position)
        taps, window, total = filters[round((position - whole) * (len(filters) - 1))], signal[whole:], np.float32(0)
        for tap in range(len(taps)):
            total += taps[tap] * window[tap]
        out[i] = total


@entry
def _resample(
    filters: Samples, history: Samples, phase: NDArray[Any], frames: Samples, step: float, out: Samples
) -> int:
    return resample(filters, history, phase, frames, step, out)
