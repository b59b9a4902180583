"""Long convolutions, without the second that scipy.signal takes to load."""

import numpy as np


def convolved(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    length = len(first) + len(second) - 1
    size = 1 << length.bit_length()
    return np.fft.irfft(np.fft.rfft(first, size) * np.fft.rfft(second, size))[:length]
