"""The echo to expect of any part of the far end."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from aec.canceller.common.dsp import Reals
from aec.canceller.timeline import Frames, Timeline

NEGLIGIBLE = 1e-4  # the share of a path's energy that is left off its end
ONSET_SHARE = 0.3  # an echo starts at the first tap with this much of the largest
DIRECT_PRODUCTS = 1_000_000  # up to which a convolution is quicker without the FFT


class EchoPath(NamedTuple):
    taps: Frames
    onset: int

    @classmethod
    def of(cls, taps: Frames) -> "EchoPath":
        power = np.square(taps).sum(axis=1)
        energy = np.cumsum(power)
        length = np.searchsorted(energy, (1 - NEGLIGIBLE) * energy[-1]) + 1
        return cls(taps[:length], onset=int(np.argmax(power >= ONSET_SHARE**2 * power.max())))

    def echo(self, far: Timeline, start: int, count: int) -> Reals:
        return convolve(far.read(start - len(self.taps) + 1, count + len(self.taps) - 1), self.taps)

    def response_to(self, played: Frames) -> Reals:
        """The whole echo of this sound alone."""
        rim = np.zeros((len(self.taps) - 1, played.shape[1]), np.float32)
        return convolve(np.concatenate([rim, played, rim]), self.taps)

    def ringing(self, far: Timeline, start: int) -> Reals:
        """The echo, from `start` on, of what was played before it."""
        return self.response_to(far.read(start - len(self.taps), len(self.taps)))[len(self.taps) :]


class Pending:
    """A sum of sounds that all start now, to be taken a piece at a time."""

    def __init__(self) -> None:
        self._sound = np.zeros(0, np.float32)

    def add(self, sound: Reals) -> None:
        self._sound = self.peek(max(len(sound), len(self._sound)))
        self._sound[: len(sound)] += sound

    def peek(self, count: int) -> Reals:
        piece = np.zeros(count, np.float32)
        piece[: len(self._sound)] = self._sound[:count]
        return piece

    def take(self, count: int) -> Reals:
        piece, self._sound = self.peek(count), self._sound[count:]
        return piece


def convolve(signal: Frames, response: Frames) -> Reals:
    """The sum over the channels, wherever the whole response lies on the signal."""
    count = len(signal) - len(response) + 1
    if not signal.any():
        return np.zeros(count, np.float32)
    if count * len(response) < DIRECT_PRODUCTS:
        return np.asarray(sum(np.convolve(*pair, "valid") for pair in zip(signal.T, response.T, strict=True)))
    size = fft.next_fast_len(len(signal), real=True)
    spectrum = (fft.rfft(signal.T, size) * fft.rfft(response.T, size)).sum(axis=0)
    return np.asarray(fft.irfft(spectrum, size)[len(response) - 1 : len(signal)])
