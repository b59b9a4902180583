"""Levels, filters and spectra of float32 signals. Time is the last axis."""

import numpy as np
import scipy  # loads each subpackage at its first use

Signal = np.ndarray


def gain(db: float) -> float:
    return float(10 ** (db / 20))


def rms(signal: Signal) -> float:
    return float(np.sqrt(np.dot(signal, signal) / len(signal))) + 1e-12


def active_rms(signal: Signal) -> float:
    """Over the stretches that are within 20 dB of the loudest."""
    powers = np.square(in_rows(signal, 2000)).mean(axis=1)
    return float(np.sqrt(powers[powers >= powers.max() / 100].mean())) + 1e-9


def at_level(signal: Signal, db: float = 0) -> Signal:
    return signal * (gain(db) / rms(signal))


def delayed(signal: Signal, samples: int, length: int | None = None) -> Signal:
    """Cut or padded to `length`, which is the signal's own by default."""
    moved = np.zeros((*signal.shape[:-1], length or signal.shape[-1]), signal.dtype)
    place(moved, samples, signal)
    return moved


def place(track: Signal, start: int, sound: Signal) -> None:
    """Add as much of `sound` as falls within `track`."""
    sound = sound[..., max(0, -start) : max(0, track.shape[-1] - start)]
    track[..., max(0, start) :][..., : sound.shape[-1]] += sound


def in_rows(signal: Signal, size: int) -> Signal:
    return delayed(signal, 0, -(-signal.shape[-1] // size) * size).reshape(*signal.shape[:-1], -1, size)


def faded(sound: Signal, samples: int) -> Signal:
    ramp = np.arange(len(sound), dtype=np.float32) / samples
    return sound * np.minimum(1, np.minimum(ramp, ramp[::-1]))


def convolve(signal: Signal, taps: Signal, ahead: int = 0) -> Signal:
    """As long as `signal`, and `ahead` samples early. By overlap-add, at twice the speed of scipy's."""
    size = 1 << (3 * len(taps)).bit_length()
    step, length = size - len(taps), signal.shape[-1]
    rows = np.zeros((*signal.shape[:-1], (length + ahead) // step + 1, size), signal.dtype)
    rows[..., : -(-length // step), :step] = in_rows(signal, step)
    rows = scipy.fft.rfft(rows)
    rows *= scipy.fft.rfft(taps, size)
    rows = scipy.fft.irfft(rows)
    rows[..., 1:, : len(taps)] += rows[..., :-1, step:]
    return rows[..., :step].reshape(*signal.shape[:-1], -1)[..., ahead : ahead + length]


def to_frames(signal: Signal, rate: int) -> np.ndarray:
    """A spectrum every 8 ms."""
    hop = rate // 125
    padded = delayed(signal, hop, signal.shape[-1] + 3 * hop)
    frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop, axis=-1)[..., ::hop, :]
    return scipy.fft.rfft(frames * _window(hop))


def from_frames(frames: np.ndarray, length: int) -> Signal:
    hop = frames.shape[-1] - 1
    pieces = scipy.fft.irfft(frames) * _window(hop)
    return (pieces[..., 1:, :hop] + pieces[..., :-1, hop:]).reshape(*frames.shape[:-2], -1)[..., :length]


def _window(hop: int) -> Signal:
    return np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))


def mu_law(sound: Signal) -> Signal:
    """Through a telephone's eight bits and back."""
    code = np.round(127 * np.log1p(255 * np.minimum(np.abs(sound), 1)) / np.log(256))
    return (np.sign(sound) * (256 ** (code / 127) - 1) / 255).astype(np.float32)
