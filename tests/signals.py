"""Seeded synthetic signals for the tests: a voice, a room, and a ruler."""

import numpy as np
from scipy.signal import fftconvolve

from aec.simulate import formants
from aec.simulate.rooms import plain_room

speech = formants.synthetic_speech


def noise(seconds, rate=16_000, seed=0, level_db=-24):
    white = np.random.default_rng([seed, 1]).standard_normal(round(seconds * rate))
    return (white * 10 ** (level_db / 20)).astype(np.float32)


def room(rate=16_000, seed=0, delay_ms=40, decay_ms=200):
    """A response with a direct sound at `delay_ms`, and a tail that falls 60 dB in `decay_ms`."""
    shape = {"delay_s": delay_ms / 1000, "reverberation_s": decay_ms / 1000, "direct": 0.5, "diffuse": 0.35}
    return plain_room(rate, np.random.default_rng([seed, 2]), **shape).astype(np.float32)


def echo(far, response):
    return fftconvolve(far, response)[: len(far)].astype(np.float32)


def ratio_db(a, b):
    """The energy of `a` over that of `b`."""
    assert np.size(a) and np.size(b), "an empty stretch would read as 0 dB"
    above, below = (np.sum(np.square(signal, dtype=float)) + 1e-30 for signal in (a, b))
    return float(10 * np.log10(above / below))
