"""What is played and said in a simulated call: recorded speech and music, and synthetic music and noise."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from scipy import fft

Signal = NDArray[np.float32]


@dataclass
class Recording:
    samples: Signal
    rate: int

    @cached_property
    def rms(self) -> float:
        return rms(self.samples)


@dataclass
class Material:
    speech: list[Recording]
    noises: list[Recording]
    music: list[Recording]
    effects: list[Recording]
    rooms: list[Recording]


def read_folder(folder: Path | None) -> list[Recording]:
    """Every audio file under `folder`, in mono."""
    paths = sorted(folder.rglob("*")) if folder else []
    audio = (path for path in paths if path.suffix[1:].upper() in {"OPUS", *soundfile.available_formats()})
    sounds = (soundfile.read(path, dtype="float32", always_2d=True) for path in audio)
    return [Recording(samples.mean(axis=1) - samples.mean(), rate) for samples, rate in sounds if samples.any()]


def rms(signal: Signal) -> float:
    return float(np.sqrt(np.dot(signal, signal) / len(signal))) + 1e-12


def active_rms(signal: Signal) -> float:
    """Over the stretches that are within 20 dB of the loudest."""
    powers = np.square(signal[: len(signal) // 2000 * 2000]).reshape(-1, 2000).mean(axis=1)
    return float(np.sqrt(powers[powers >= powers.max() / 100].mean())) + 1e-9


def at_level(signal: Signal, db: float) -> Signal:
    return signal * float(10 ** (db / 20) / rms(signal))


@dataclass
class Studio:
    """Makes random signals of one length and rate."""

    rng: np.random.Generator
    rate: int
    length: int
    harshness: float = 1  # makes the worst troubles so many times as likely

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def trouble(self, probability: float) -> bool:
        return self.chance(self.harshness * probability)

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def log_between(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def choose(self, shares: dict[str, float]) -> str:
        return str(self.rng.choice(list(shares), p=list(shares.values())))

    def pick(self, recordings: list[Recording]) -> Recording:
        return recordings[self.rng.integers(len(recordings))]

    def samples(self, low_s: float, high_s: float) -> int:
        return int(self.log_between(low_s, high_s) * self.rate)

    def silence(self) -> Signal:
        return np.zeros(self.length, np.float32)

    def white(self, length: int | None = None) -> Signal:
        return self.rng.standard_normal(length or self.length, np.float32)

    def wander(self, hz: float) -> Signal:
        """A smooth random curve of about unit size."""
        step = max(1, int(self.rate / hz))
        knots = self.white(self.length // step + 2)
        ease = (np.sin(np.linspace(0, np.pi / 2, step, endpoint=False)) ** 2).astype(np.float32)
        return (knots[:-1, None] + np.diff(knots)[:, None] * ease).ravel()[: self.length]

    def equalise(
        self, signal: Signal, *, ripple_db: float = 0, tilt_db: float = 0, low_hz: float = 1, high_hz: float = 1e6
    ) -> Signal:
        """A random smooth frequency response; the tilt is per octave."""
        size = fft.next_fast_len(len(signal), real=True)
        hz = np.linspace(1, self.rate / 2, 2048)
        knots = np.linspace(np.log2(40), np.log2(24_000), self.rng.integers(6, 24))
        db = np.interp(np.log2(hz), knots, ripple_db * self.white(len(knots))) + tilt_db * np.log2((hz + 40) / 1000)
        curve = 10 ** (db / 20) / np.sqrt((1 + (low_hz / hz) ** 6) * (1 + (hz / high_hz) ** 40))
        spectrum = fft.rfft(signal, size)
        spectrum *= np.interp(np.linspace(0, 2047, len(spectrum)), np.arange(2048), curve).astype(np.float32)
        return fft.irfft(spectrum, size)[: len(signal)]

    def excerpt(self, recording: Recording, speed: float, length: int) -> Signal:
        """Up to `length` samples from a random place, played faster or slower."""
        needed = int(length * speed * recording.rate / self.rate) + 1
        start = self.rng.integers(max(1, len(recording.samples) - needed))
        piece = recording.samples[start : start + needed] / recording.rms
        return soxr.resample(piece, recording.rate * speed, self.rate, "MQ")[:length]

    def talker(self, speech: list[Recording], turn_s: tuple[float, float], pause_s: tuple[float, float]) -> Signal:
        """Turns of speech between pauses, from time zero."""
        track, position, speed = self.silence(), 0, self.log_between(0.85, 1.25)
        recording, fade = self.pick(speech), self.rate // 100
        while position < self.length - 4 * fade:
            turn = self.excerpt(recording, speed, min(self.samples(*turn_s), self.length - position))
            turn[:fade] *= np.linspace(0, 1, fade)
            turn[-fade:] *= np.linspace(1, 0, fade)
            track[position : position + len(turn)] = turn * self.log_between(0.7, 1.4)
            position += len(turn) + self.samples(*pause_s)
            if self.chance(0.3):
                recording = self.pick(speech)
        return self.voiced(track)

    def voiced(self, track: Signal) -> Signal:
        """Recorded speech at the full bandwidth, in a colour of its own."""
        if self.rate > 16_000 and self.chance(0.8):
            track += self._sibilance(track)
        return self.equalise(track, ripple_db=self.between(0, 5), tilt_db=self.between(-1.5, 2.5))

    def _sibilance(self, voice: Signal) -> Signal:
        """Most recorded speech stops at 8 kHz, so add treble that follows it."""
        source = self.equalise(voice, low_hz=self.log_between(50, 5000))
        if self.chance(0.5):  # by its loudness alone, as a codec's bandwidth extension does
            source = self.equalise(np.abs(source), high_hz=self.log_between(20, 100))
        treble = self.equalise(source * self.white(), low_hz=7500, tilt_db=min(0, self.between(-12, 4)))
        return treble * (rms(voice) / rms(treble) * self.log_between(0.01, 0.3))

    def music(self, recordings: list[Recording]) -> Signal:
        if recordings and self.chance(0.25):
            piece = self.excerpt(self.pick(recordings), self.log_between(0.6, 1.5), self.length)
            return np.resize(piece, self.length)
        beat = self.samples(0.11, 0.4)
        parts = [self._melody(beat, self.log_between(45, 700)) for _ in range(self.rng.integers(1, 5))]
        parts += [self._hits(np.arange(0, self.length, beat * self.rng.integers(1, 5))) for _ in range(2)]
        return sum(at_level(part, self.between(-15, 0)) for part in parts[: None if self.chance(0.7) else -2])

    def _melody(self, beat: int, root_hz: float) -> Signal:
        time = np.arange(beat * self.rng.integers(1, 7), dtype=np.float32) / self.rate
        harmonics = np.arange(1, self.rng.integers(2, 16), dtype=np.float32)
        timbre = self.white(len(harmonics)) / harmonics ** self.between(0.5, 2)
        envelope = np.exp(-time * self.log_between(0.5, 15)) * np.minimum(1, np.minimum(time, time[::-1]) * 150)
        notes = []
        for semitone in self.rng.choice(20, 7, replace=False):
            hz = harmonics * np.float32(root_hz * 2 ** (semitone / 12))
            notes.append(envelope * ((timbre * (hz < self.rate / 2)) @ np.sin(2 * np.pi * hz[:, None] * time)))
        track = self.silence()
        for start in range(0, self.length, beat * self.rng.integers(1, 4)):
            note = notes[self.rng.integers(7)][: self.length - start]
            track[start : start + len(note)] += note * self.between(0.2, 1)
        return track

    def _hits(self, starts: NDArray[np.int64]) -> Signal:
        """Drums, keys or knocks."""
        track, length = self.silence(), self.samples(0.01, 0.3)
        decay = np.exp(np.linspace(0, -7, length, dtype=np.float32))
        for start in starts:
            track[start : start + length] += (self.white(length) * decay * self.between(0.2, 1))[: self.length - start]
        return self.equalise(track, ripple_db=6, tilt_db=self.between(-9, 3))

    def noise(self) -> Signal:
        """A steady background: hiss, a fan, rumble, at times with hum or a slow swell."""
        if self.chance(0.2):
            return self.white()
        tilt_db, low_hz = self.between(-7, 0), self.log_between(10, 200)
        noise = at_level(self.equalise(self.white(), ripple_db=self.between(0, 5), tilt_db=tilt_db, low_hz=low_hz), 0)
        if self.chance(0.2):
            phase = 2 * np.pi * self.log_between(48, 300) / self.rate * np.arange(self.length)
            noise += np.sin(phase, dtype=np.float32) * self.log_between(0.2, 3)
        if self.chance(0.25):
            noise *= np.exp(self.wander(self.log_between(0.3, 8)) * self.between(0.05, 0.4))
        return noise

    def clatter(self) -> Signal:
        return self._hits(self.rng.integers(self.length, size=int(self.log_between(2, 80))))
