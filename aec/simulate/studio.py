"""The chance and the clock of one call, and the plain signals from which all its sounds are made."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import scipy
import soxr

from aec.simulate.dsp import Signal, convolve
from aec.simulate.material import Material, Recording
from aec.simulate.options import KINDS

Item = TypeVar("Item")
Range = tuple[float, float]  # from which a number is drawn


@dataclass
class Studio:
    """Makes the `length` samples from `start` on, of a call of `total` samples."""

    seed: int
    rate: int
    length: int
    start: int
    total: int
    material: Material
    truth: dict[str, Any]
    needed: Collection[str] = ()  # the kinds that are not to be drawn as "none"

    def at(self, step: str, *, anew: bool = False) -> Self:
        """Give each step a chance of its own, so that adding or forcing one leaves the rest of a call as it was.

        A step makes the same choices in each stretch of a long call, unless `anew`. Its noise and excerpts go on.
        """
        self.rng = np.random.default_rng([self.seed, zlib.crc32(step.encode()), self.start * anew])
        self._flow = np.random.default_rng([int(self.rng.integers(1 << 62)), self.start])
        return self

    def setting(self, name: str, drawn: Item) -> Item:
        """What the user has set or an earlier stretch has drawn, or else `drawn`. Either way it goes into the truth."""
        return self.truth.setdefault(name, drawn)

    def kind(self, name: str) -> str:
        drawn, usual = self.choose(KINDS[name]), next(iter(KINDS[name]))
        return self.setting(name, usual if drawn == "none" and name in self.needed else drawn)

    def uses(self, recordings: Sequence[Recording], probability: float) -> bool:
        return bool(recordings) and (self.chance(probability) or self.truth["as_recorded"])

    def speed(self, slowest: float, fastest: float) -> float:
        return 1 if self.truth["as_recorded"] else self.log_between(slowest, fastest)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def log_between(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.rng.random())

    def count(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(self.rng.integers(len(items)))]

    def choose(self, shares: Mapping[Item, float]) -> Item:
        return list(shares)[np.searchsorted(np.cumsum([*shares.values()]), self.between(0, sum(shares.values())))]

    def samples(self, low_s: float, high_s: float) -> int:
        return int(self.log_between(low_s, high_s) * self.rate)

    def moment(self, name: str) -> int:
        """The sample at which something happens, or 0 if it has happened before this stretch."""
        seconds = self.setting(name, round(self.between(0.15, 0.88) * self.total / self.rate, 2))
        return max(0, round(seconds * self.rate) - self.start)

    def times(self, length: int) -> Signal:
        return np.arange(length, dtype=np.float32) / self.rate

    def silence(self) -> Signal:
        return np.zeros(self.length, np.float32)

    def white(self, length: int | None = None) -> Signal:
        return self._flow.standard_normal(length or self.length, np.float32)

    def wander(self, hz: float, length: int | None = None) -> Signal:
        """A smooth random curve of about unit size."""
        step, length = max(1, int(self.rate / hz)), length or self.length
        knots = self.white(length // step + 2)
        ease = np.sin(np.arange(step, dtype=np.float32) * (np.pi / 2 / step)) ** 2
        return (knots[:-1, None] + np.diff(knots)[:, None] * ease).ravel()[:length]

    def tone(self, hz: Signal, harmonics: int, slope: float) -> Signal:
        """A pitch that follows `hz`, with harmonics of random strength that fall as a power `slope` of their number."""
        numbers = np.arange(1, 1 + max(1, min(harmonics, int(self.rate / 2 / hz.max()))))
        cycle = np.fft.irfft(np.r_[0, self.rng.uniform(0.2, 1, len(numbers)) / numbers**slope * 1j**numbers], 16_384)
        return (cycle * 8192).astype(np.float32)[np.cumsum(hz * (16_384 / self.rate), dtype=float).astype(int) & 16_383]

    def curve(self, *, ripple_db: float = 0, tilt_db: float = 0, low_hz: float = 1, high_hz: float = 1e6) -> Signal:
        """A random smooth frequency response, in steps of about 8 Hz. The tilt is per octave."""
        hz = np.linspace(1, self.rate / 2, (1 << (self.rate // 24).bit_length()) + 1)
        knots = np.linspace(np.log2(40), np.log2(24_000), self.count(6, 23))
        db = np.interp(np.log2(hz), knots, self.rng.normal(0, ripple_db, len(knots)))
        db += tilt_db * np.log2((hz + 40) / 1000)
        return (10 ** (db / 20) / np.sqrt((1 + (low_hz / hz) ** 6) * (1 + (hz / high_hz) ** 40))).astype(np.float32)

    def equalise(self, signal: Signal, **shape: float) -> Signal:
        """Through a `curve`, with no delay."""
        taps = np.fft.fftshift(scipy.fft.irfft(self.curve(**shape)))
        return convolve(signal, taps, ahead=len(taps) // 2)

    def causal(self, **shape: float) -> Signal:
        """The impulse response of a `curve` at minimum phase, as a real device has it."""
        magnitude = self.curve(**shape)
        cepstrum, half = scipy.fft.irfft(np.log(magnitude + 1e-3 * magnitude.max())), len(magnitude) - 1
        cepstrum[1:half] *= 2
        cepstrum[half + 1 :] = 0
        return scipy.fft.irfft(np.exp(scipy.fft.rfft(cepstrum)))[:half]

    def excerpt(self, recording: Recording, speed: float, length: int) -> Signal:
        """Up to `length` samples from a random place, played faster or slower."""
        needed = int(length * speed * recording.rate / self.rate) + 1
        start = self._flow.integers(max(1, len(recording.samples) - needed))
        piece = recording.samples[start : start + needed].astype(np.float32) / recording.rms
        if recording.rate * speed != self.rate:
            piece = soxr.resample(piece, recording.rate * speed, self.rate, "MQ")
        return piece[:length]

    def loop(self, recordings: Sequence[Recording], slowest: float, fastest: float) -> Signal:
        """One of the recordings, for the whole call."""
        return np.resize(self.excerpt(self.pick(recordings), self.speed(slowest, fastest), self.length), self.length)
