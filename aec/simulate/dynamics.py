"""The gains with which devices and their drivers follow a sound."""

import numpy as np
import scipy

from aec.simulate.dsp import Signal, in_rows, rms
from aec.simulate.studio import Studio

STEPS_PER_S = 500


def envelope(s: Studio, signal: Signal, attack_s: float, release_s: float) -> Signal:
    """The peak level at each step, over that of the whole signal's RMS."""
    peaks = np.abs(in_rows(signal, s.rate // STEPS_PER_S)).max(axis=1) / rms(signal)
    fall = np.arange(len(peaks)) / (STEPS_PER_S * release_s)
    held = np.exp(np.maximum.accumulate(np.log(peaks + 1e-6) + fall) - fall)
    memory = np.exp(-1 / (STEPS_PER_S * attack_s))
    return scipy.signal.lfilter([1 - memory], [1, -memory], held)


def for_each_sample(s: Studio, gains: Signal) -> Signal:
    gains, hop = gains.astype(np.float32), s.rate // STEPS_PER_S
    slopes = np.diff(gains, append=gains[-1])[:, None] * (np.arange(hop, dtype=np.float32) / hop)
    return (gains[:, None] + slopes).ravel()[: s.length]


def compressor(s: Studio, signal: Signal) -> Signal:
    """From a limiter on the peaks to a compressor that flattens everything."""
    over = envelope(s, signal, s.log_between(0.0003, 0.02), s.log_between(0.03, 1.5)) / s.log_between(0.3, 5)
    return for_each_sample(s, np.maximum(1, over) ** -s.between(0.3, 1))


def gain_control(s: Studio, signal: Signal) -> Signal:
    """Turns quiet stretches up, by as much as 6 to 26 dB, and loud ones down."""
    level = envelope(s, signal, s.log_between(0.003, 0.3), s.log_between(0.15, 3)) / 2
    return for_each_sample(s, np.maximum(level, s.log_between(0.05, 0.5)) ** -s.between(0.6, 1))


def gate(s: Studio, signal: Signal) -> Signal:
    """Closes on quiet stretches, in part or to digital silence."""
    level = envelope(s, signal, s.log_between(0.001, 0.02), s.log_between(0.02, 0.3)) / s.log_between(0.08, 1)
    gains = np.minimum(1, level) ** s.between(1.5, 6)
    return for_each_sample(s, gains * (gains > 0.01) if s.chance(0.4) else np.maximum(gains, s.log_between(0.003, 0.2)))


def noise_reduction(s: Studio, *spectra: np.ndarray) -> list[np.ndarray]:
    """Gains for each of the spectra, from mild ones to a gate's, at a threshold that is set by the first."""
    width, memory, is_gate = s.count(1, 11), s.between(0.3, 0.9), s.chance(0.3)
    steepness, least = s.between(1, 4), s.log_between(0.003, 0.3)
    powers = np.abs(spectra) ** 2
    powers = powers.sum(axis=2, keepdims=True) if is_gate else scipy.ndimage.uniform_filter1d(powers, width)
    powers = (
        np.abs(scipy.signal.lfilter([np.float32(1 - memory)], np.array([1, -memory], np.float32), powers, axis=1))
        + 1e-12
    )
    floor = np.percentile(powers[0, ::8], s.between(15, 45), axis=0) + 1e-4 * powers[0, ::8].mean(axis=0)
    threshold = floor * s.log_between(1, 10)
    return list(np.maximum((powers / (powers + threshold)) ** steepness, least).astype(np.float32))
