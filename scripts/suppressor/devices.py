"""What real loudspeakers, microphones and their drivers do to sound."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from scripts.suppressor.sounds import Signal, Studio, rms

HOP_S = 0.008


def compressor_gain(studio: Studio, signal: Signal) -> Signal:
    """The gain of a limiter or an automatic level control with random settings."""
    hop = studio.rate // 250
    peaks = np.abs(np.resize(signal, (len(signal) // hop + 1, hop))).max(axis=1)
    fall = np.arange(len(peaks)) * hop / studio.samples(0.03, 1.5)
    envelope = np.maximum.accumulate(np.log(peaks + 1e-9) + fall) - fall
    over = np.maximum(0, envelope - np.log(rms(signal) * studio.log_between(0.5, 5)))
    return np.repeat(np.exp(-over * studio.between(0.3, 1)), hop)[: len(signal)].astype(np.float32)


def distorted(studio: Studio, signal: Signal) -> Signal:
    """An overdriven amplifier or a small cone: soft or hard clipping, lopsidedness, or a rattle on the bass."""
    knee = rms(signal) * studio.log_between(1.2, 10)
    x, kind = signal / knee, studio.rng.integers(5)
    if kind == 0:
        return knee * np.tanh(x)
    if kind == 1:
        return knee * np.clip(x, -studio.between(0.7, 1.5), 1)
    if kind == 2:
        return knee * np.tanh(x + studio.between(-0.4, 0.4) * x * np.tanh(x))
    excursion = studio.equalise(x, high_hz=studio.log_between(300, 1200))
    if kind == 3:
        return signal / (1 + np.square(excursion + studio.between(0, 0.5)))
    rattle = studio.equalise(np.maximum(0, np.abs(excursion) - 0.2) * studio.white(), ripple_db=8)
    return signal + rattle * (rms(signal) / rms(rattle) * studio.log_between(0.02, 0.3))


def to_frames(studio: Studio, signal: Signal) -> np.ndarray:
    hop = int(HOP_S * studio.rate)
    padded = np.pad(signal, (hop, 2 * hop))
    return fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, 2 * hop)[::hop] * _window(hop))


def from_frames(studio: Studio, frames: np.ndarray) -> Signal:
    hop = frames.shape[1] - 1
    pieces = fft.irfft(frames) * _window(hop)
    return (pieces[1:, :hop] + pieces[:-1, hop:]).ravel()[: studio.length].astype(np.float32)


def _window(hop: int) -> Signal:
    return np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))


def denoised(studio: Studio, signal: Signal, *others: Signal) -> list[Signal]:
    """A driver's noise reduction, from a mild one to a gate that leaves digital silence.

    It sets its threshold by `signal`. The others are what it would have made of them instead.
    """
    width, memory, is_gate = studio.rng.integers(1, 12), studio.between(0.3, 0.9), studio.chance(0.3)
    steepness, least = studio.between(1, 4), studio.log_between(0.003, 0.3)
    threshold, results = None, []
    for frames in (to_frames(studio, sound) for sound in (signal, *others)):
        power = uniform_filter1d(np.abs(frames) ** 2, width, axis=1)
        power = np.maximum(lfilter(np.float32([1 - memory]), np.float32([1, -memory]), power, axis=0), 1e-20)
        if threshold is None:
            threshold = np.percentile(power[::4], studio.between(15, 45), axis=0) * studio.log_between(1, 10)
        gains = power.sum(axis=1, keepdims=True) / threshold.sum() if is_gate else power / threshold
        results.append(from_frames(studio, frames * np.maximum((gains / (1 + gains)) ** steepness, least)))
    return results


def half_cancelled(studio: Studio, echo: Signal) -> Signal:
    """What a driver's own echo control leaves: patches of echo that come and go in time and frequency."""
    frames = to_frames(studio, echo)
    patches = studio.rng.standard_normal((len(frames), studio.rng.integers(1, 24)))
    patches = uniform_filter1d(patches, int(studio.log_between(3, 150)), axis=0)
    gains = 1 / (1 + np.exp(-(patches / patches.std() + studio.between(-1, 1.5)) * studio.log_between(1, 8)))
    columns = (np.linspace(0, 0.999, frames.shape[1]) ** 0.6 * patches.shape[1]).astype(int)
    return from_frames(studio, frames * uniform_filter1d(gains.astype(np.float32)[:, columns], 5, axis=1))
