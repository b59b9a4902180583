"""A formant synthesiser that babbles, for when no recorded speech is at hand."""

import numpy as np
import scipy
import soxr

from aec.simulate.dsp import Signal

RATE = 16_000


def synthetic_speech(seconds: float, rate: int = 16_000, seed: int = 0, level_db: float = -24) -> Signal:
    """Gliding vowels, fricatives and pauses, in a voice chosen by the seed."""
    rng = np.random.default_rng(seed)
    pitch_hz = rng.uniform(95, 220)
    parts: list[Signal] = []
    while sum(map(len, parts)) < seconds * RATE + 100:
        for _ in range(rng.integers(3, 9)):
            if rng.random() < 0.5:
                parts.append(_fricative(rng))
            parts.append(_vowel(rng, pitch_hz))
        parts.append(np.zeros(int(rng.uniform(0.05, 0.25) * RATE)))
    voice = soxr.resample(np.concatenate(parts), RATE, rate)[: round(seconds * rate)]
    return (voice * 10 ** (level_db / 20) / voice.std()).astype(np.float32)


def _vowel(rng: np.random.Generator, pitch_hz: float) -> Signal:
    length = int(rng.uniform(0.08, 0.25) * RATE)
    pitch = pitch_hz * np.linspace(rng.uniform(0.8, 1.25), rng.uniform(0.8, 1.25), length)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    harmonics = np.arange(1, int(7500 / pitch.max()))[:, None]
    sound = (np.sin(harmonics * phase) / harmonics**0.5).sum(axis=0) + 0.3 * rng.standard_normal(length)
    shaped = np.zeros(length)
    for low, high, weight in (300, 800, 1), (900, 2200, 0.5), (2300, 3200, 0.25), (3400, 4500, 0.15):
        radius, angle = 0.975, 2 * np.pi * rng.uniform(low, high) / RATE
        shaped += weight * scipy.signal.lfilter([1, 0, -1], [1, -2 * radius * np.cos(angle), radius**2], sound)
    return shaped / shaped.std() * np.hanning(length) ** 0.5 * rng.uniform(0.4, 1)


def _fricative(rng: np.random.Generator) -> Signal:
    length = int(rng.uniform(0.04, 0.1) * RATE)
    treble = scipy.signal.butter(2, rng.uniform(1500, 4500), "highpass", fs=RATE, output="sos")
    return 0.15 * scipy.signal.sosfilt(treble, rng.standard_normal(length)) * np.hanning(length)
