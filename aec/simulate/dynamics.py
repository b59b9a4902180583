"""The gains with which devices and their drivers follow a sound."""

import numpy as np
import scipy

from aec.simulate.dsp import Signal, in_rows, rms
from aec.simulate.studio import Range, Studio

STEPS_PER_S = 500


def envelope(s: Studio, signal: Signal, attack_s: Range, release_s: Range) -> Signal:
    """The peak level of a signal, or of the sum of its rows, at each step and over its RMS. The times are drawn."""
    signal, attack, release = np.atleast_2d(signal).sum(axis=0), s.log_between(*attack_s), s.log_between(*release_s)
    peaks = np.abs(in_rows(signal, s.rate // STEPS_PER_S)).max(axis=1) / rms(signal)
    fall = np.arange(len(peaks)) / (STEPS_PER_S * release)
    held = np.exp(np.maximum.accumulate(np.log(peaks + 1e-6) + fall) - fall)
    return _smoothed(held, np.exp(-1 / (STEPS_PER_S * attack)))


def _smoothed(values: np.ndarray, memory: float, axis: int = 0) -> np.ndarray:
    return scipy.signal.lfilter(*np.array([[1 - memory, 0], [1, -memory]], values.dtype), values, axis)


def for_each_sample(s: Studio, gains: Signal) -> Signal:
    gains, hop = gains.astype(np.float32), s.rate // STEPS_PER_S
    slopes = np.diff(gains, append=gains[-1])[:, None] * (np.arange(hop, dtype=np.float32) / hop)
    return (gains[:, None] + slopes).ravel()[: s.length]


def noise_reduction(s: Studio, *spectra: np.ndarray) -> list[np.ndarray]:
    """Gains for each of the spectra, from mild ones to a gate's, at a threshold that is set by the first."""
    width, memory, is_gate = s.count(1, 11), s.between(0.3, 0.9), s.chance(0.3)
    steepness, least = s.between(1, 4), s.log_between(0.003, 0.3)
    powers = np.abs(spectra) ** 2
    powers = powers.sum(axis=2, keepdims=True) if is_gate else scipy.ndimage.uniform_filter1d(powers, width)
    powers = np.abs(_smoothed(powers, memory, axis=1)) + 1e-12
    floor = np.percentile(powers[0, ::8], s.between(15, 45), axis=0) + 1e-4 * powers[0, ::8].mean(axis=0)
    threshold = floor * s.log_between(1, 10)
    return list(np.maximum((powers / (powers + threshold)) ** steepness, least).astype(np.float32))
