"""Resampling for the microphone's path, where soxr's batches would add up to 40 ms."""

import math
from functools import lru_cache

import numpy as np

from aec.kernels.jit import entry, specialise
from aec.live.devices.device import Samples

HALF_WIDTH = 32  # samples of the slower rate on each side, which is also the delay
PHASES = 4096  # taking the nearest one errs by less than -70 dB
KAISER_BETA = 8.0  # 80 dB of stop band
PASSBAND = 0.94  # of the slower rate's, when the rates differ


class Resampler:
    """Windowed-sinc interpolation whose ratio may change from block to block. At a ratio of one it only delays."""

    def __init__(self, rate_in: int, rate_out: int, channels: int) -> None:
        self._step = rate_in / rate_out
        self._kernels = _kernels(self._step)
        self._history = np.zeros((channels, self._kernels.shape[1] - 1), np.float32)
        self._position = 0.0
        self._interpolate = specialise(_interpolate, self._history, self._kernels, 0.0, 1.0, self._history)

    def process(self, frames: Samples, speed: float = 1.0) -> Samples:
        """A `speed` above one gives fewer frames."""
        step = self._step * speed
        count = max(0, math.ceil((len(frames) - self._position) / step - 1e-9))
        signal = np.ascontiguousarray(np.concatenate([self._history, frames.T], axis=1), np.float32)
        out = np.empty((count, len(signal)), np.float32)
        self._interpolate(signal, self._kernels, self._position, step, out)
        self._history = signal[:, len(frames) :]
        self._position += step * count - len(frames)
        return out


@lru_cache(maxsize=4)  # a call makes new resamplers between two blocks
def _kernels(step: float) -> Samples:
    stretch = max(1.0, step)
    cutoff = 1.0 if step == 1 else PASSBAND / stretch
    half, phases = math.ceil(HALF_WIDTH * stretch), math.ceil(PHASES / stretch)
    offsets = np.arange(1 - half, half + 1) - np.linspace(0, 1, phases + 1)[:, None]
    window = np.i0(KAISER_BETA * np.sqrt(1 - (offsets / half) ** 2)) / np.i0(KAISER_BETA)
    return (cutoff * np.sinc(cutoff * offsets) * window).astype(np.float32)


@entry
def _interpolate(signal: Samples, kernels: Samples, start: float, step: float, out: Samples) -> None:
    """`signal` has its channels first."""
    for frame in range(len(out)):
        position = start + step * frame
        whole = int(position)
        kernel = kernels[round((position - whole) * (len(kernels) - 1))]
        for channel in range(len(signal)):
            window, total = signal[channel, whole:], np.float32(0)
            for tap in range(len(kernel)):
                total += kernel[tap] * window[tap]
            out[frame, channel] = total
