"""Cross-correlation of whitened signals, scored in standard deviations of what chance would give."""

from collections.abc import Sequence

import numpy as np
import soxr

from aec.measure.signals import TINY, excerpt, power, sine_window, spectra, spectrum

SEARCH_RATE = 4_000  # speech is strongest below 2 kHz, and clock drift blurs what lies above
CERTAIN = 6.5  # deviations; chance gives this at one lag in ten thousand million
_FRAME = 256  # 64 ms: resolves a voice's harmonics, so that whitening flattens them
_BIN_FLOOR = 1e-2  # pauses this far under a bin's mean power are not raised
_SPECTRUM_FLOOR = 1e-3  # nor are bands this far under the mean, which hold rounding noise and leakage
_CHANCE_SPAN = 2_000  # lags (half a second) over which the level of chance is judged
_MEDIAN_TO_DEVIATION = 1.4826  # of a Gaussian's magnitude


def whiten(frames: np.ndarray) -> np.ndarray:
    """Give every cell of a spectrogram that holds sound the same weight."""
    cells = power(frames)
    bins = cells.mean(axis=0)
    return frames * (1 / np.sqrt(cells + (_BIN_FLOOR * bins + _SPECTRUM_FLOOR * bins.mean() + TINY)))


def deviation(values: np.ndarray) -> np.ndarray:
    """The standard deviation about zero along the last axis, unmoved by a few peaks."""
    return _MEDIAN_TO_DEVIATION * np.median(np.abs(values), axis=-1)


def match_scores(*, source: np.ndarray, copy: np.ndarray, sample_rate: int, drifts: Sequence[float] = ()) -> np.ndarray:
    """How surely `copy` repeats the longer `source` from each of its samples on, at `SEARCH_RATE`.

    Clock drift blurs the match of a long copy, so it is also tried with each of `drifts` taken out.
    """
    source, copy = (whitened(soxr.resample(signal, sample_rate, SEARCH_RATE, "LQ")) for signal in (source, copy))
    copies = np.array([copy, *(excerpt(soxr.resample(copy, 1 + drift, 1, "LQ"), 0, len(copy)) for drift in drifts)])
    # Dividing by the products' own size keeps two lone clicks from looking like a match.
    variance = correlate(source**2, copies**2)
    scores = np.abs(correlate(source, copies)) / np.sqrt(np.abs(variance) + 1e-3 * variance.max() + TINY)
    # Tones and hum match at every period, which raises the level of chance around them.
    spans = np.array_split(scores, max(1, scores.shape[1] // _CHANCE_SPAN), axis=1)
    return np.concatenate([span.max(axis=0) / max(1.0, float(deviation(span[0]))) for span in spans])


def peak_position(values: np.ndarray) -> float:
    """Where the largest value lies, between samples, by a parabola through it and its neighbours."""
    index = int(values.argmax())
    if index in (0, len(values) - 1):
        return index
    before, top, after = values[index - 1 : index + 2]
    return index + float(0.5 * (after - before) / (2 * top - before - after + TINY))


def whitened(signal: np.ndarray) -> np.ndarray:
    hop, window = _FRAME // 2, sine_window(_FRAME)
    starts = np.arange(0, len(signal) + hop, hop)
    frames = spectra(excerpt(signal, -hop, starts[-1] + hop), starts, window)
    frames[:, :4] = 0  # DC and rumble under 60 Hz
    pieces = np.fft.irfft(whiten(frames), norm="ortho") * window
    return (pieces[:-1, hop:] + pieces[1:, :hop]).ravel()[: len(signal)]


def correlate(long: np.ndarray, short: np.ndarray) -> np.ndarray:
    size = min(factor << (len(long) // factor).bit_length() for factor in (2, 3, 5))  # a fast FFT length
    product = spectrum(long, size) * spectrum(short, size).conj()
    return np.fft.irfft(product, size)[..., : len(long) - short.shape[-1] + 1]
