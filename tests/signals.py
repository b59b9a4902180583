"""Seeded synthetic signals for the tests: a voice, a room, and a ruler."""

import numpy as np
import soxr
from scipy.signal import butter, fftconvolve, lfilter, sosfilt

from aec.measure.rooms import synthetic_room

VOICE_RATE = 16_000


def speech(seconds, rate=16_000, seed=0, level_db=-24):
    """A formant synthesiser that babbles: gliding vowels, fricatives and pauses, in a voice chosen by the seed."""
    rng = np.random.default_rng(seed)
    pitch_hz, parts = rng.uniform(95, 220), []
    while sum(map(len, parts)) < seconds * VOICE_RATE + 100:
        for _ in range(rng.integers(3, 9)):
            if rng.random() < 0.5:
                parts.append(_fricative(rng))
            parts.append(_vowel(rng, pitch_hz))
        parts.append(np.zeros(int(rng.uniform(0.05, 0.25) * VOICE_RATE)))
    voice = soxr.resample(np.concatenate(parts), VOICE_RATE, rate)[: round(seconds * rate)]
    return (voice * 10 ** (level_db / 20) / voice.std()).astype(np.float32)


def _vowel(rng, pitch_hz):
    length = int(rng.uniform(0.08, 0.25) * VOICE_RATE)
    pitch = pitch_hz * np.linspace(*rng.uniform(0.8, 1.25, 2), length)
    phase = 2 * np.pi * np.cumsum(pitch) / VOICE_RATE
    harmonics = np.arange(1, int(7500 / pitch.max()))[:, None]
    sound = (np.sin(harmonics * phase) / harmonics**0.5).sum(axis=0) + 0.3 * rng.standard_normal(length)
    shaped = 0
    for low, high, weight in (300, 800, 1), (900, 2200, 0.5), (2300, 3200, 0.25), (3400, 4500, 0.15):
        radius, angle = 0.975, 2 * np.pi * rng.uniform(low, high) / VOICE_RATE
        shaped = shaped + weight * lfilter([1, 0, -1], [1, -2 * radius * np.cos(angle), radius**2], sound)
    return shaped / shaped.std() * np.hanning(length) ** 0.5 * rng.uniform(0.4, 1)


def _fricative(rng):
    length = int(rng.uniform(0.04, 0.1) * VOICE_RATE)
    treble = butter(2, rng.uniform(1500, 4500), "highpass", fs=VOICE_RATE, output="sos")
    return 0.15 * sosfilt(treble, rng.standard_normal(length)) * np.hanning(length)


def noise(seconds, rate=16_000, seed=0, level_db=-24):
    white = np.random.default_rng([seed, 1]).standard_normal(round(seconds * rate))
    return (white * 10 ** (level_db / 20)).astype(np.float32)


def room(rate=16_000, seed=0, delay_ms=40, decay_ms=200):
    """A response with a direct sound at `delay_ms`, and a tail that falls 60 dB in `decay_ms`."""
    shape = {"delay_s": delay_ms / 1000, "reverberation_s": decay_ms / 1000, "direct": 0.5, "diffuse": 0.35}
    return synthetic_room(rate, np.random.default_rng([seed, 2]), **shape).astype(np.float32)


def echo(far, response):
    return fftconvolve(far, response)[: len(far)].astype(np.float32)


def ratio_db(a, b):
    """The energy of `a` over that of `b`."""
    above, below = (np.sum(np.square(signal, dtype=float)) + 1e-30 for signal in (a, b))
    return float(10 * np.log10(above / below))
