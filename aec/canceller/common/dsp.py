"""The kernels' basics: array types, FFTs, and arithmetic that stays in float32."""

from typing import Any

import numpy as np
import rocket_fft
from numpy.typing import NDArray

from aec.kernels.jit import kernel
from aec.kernels.lanes import aligned_zeros

Reals = NDArray[np.float32]
Spectra = NDArray[np.complex64]

f32: Any = np.float32  # a bare Python constant would widen a whole loop to float64
TINY = f32(1e-20)  # a power far under any converter's noise, which keeps divisions finite

FFT_LANES = 4  # so many rows are transformed side by side, in little more time than one

_AXES = np.arange(2, dtype=np.uint64)


def reals(*shape: int) -> Reals:
    return aligned_zeros(shape, np.float32)


def spectra(*shape: int) -> Spectra:
    return aligned_zeros(shape, np.complex64)


@kernel
def fft(signal: Reals, spectrum: Spectra) -> None:
    """Of one signal, or of each row. Spare bins at the end are left alone."""
    bins = spectrum[..., : signal.shape[-1] // 2 + 1]
    rocket_fft.r2c(signal, bins, _AXES[signal.ndim - 1 : signal.ndim], True, 1.0, 1)


@kernel
def ifft(spectrum: Spectra, signal: Reals) -> None:
    bins = spectrum[..., : signal.shape[-1] // 2 + 1]
    rocket_fft.c2r(bins, signal, _AXES[signal.ndim - 1 : signal.ndim], False, 1.0 / signal.shape[-1], 1)


@kernel
def power(z: Any) -> Any:
    return z.real * z.real + z.imag * z.imag


@kernel
def scaled(z: Any, factor: Any) -> Any:
    """A complex times a real, in two multiplications where `*` would take four."""
    return complex(z.real * factor, z.imag * factor)


@kernel
def clamp(value: Any, low: Any, high: Any) -> Any:
    return min(max(value, low), high)


@kernel
def dot(a: Reals, b: Reals) -> Any:
    total = f32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def mean(values: Reals) -> Any:
    total = f32(0)
    for i in range(len(values)):
        total += values[i]
    return total / f32(len(values))


@kernel
def energy(spectrum: Spectra) -> Any:
    parts = spectrum.view(np.float32)
    return dot(parts, parts)


@kernel
def loudest(values: Reals) -> int:
    """The index of the largest magnitude."""
    bits, peak = values.view(np.int32), np.int32(0)  # as integers, the search for the peak vectorises
    for i in range(len(bits)):
        peak = max(peak, np.int32(bits[i] & 0x7FFFFFFF))
    for i in range(len(bits)):
        if bits[i] & 0x7FFFFFFF == peak:
            return i
    return 0


@kernel
def crossover(first: Reals, second: Reals) -> int:
    """The index at which a change from the first signal to the second leaves the least energy."""
    best, saved, most = 0, 0.0, 0.0
    for i in range(len(first) - 1):
        saved += second[i] ** 2 - first[i] ** 2
        if saved > most:
            best, most = i + 1, saved
    return best


@kernel
def clear(values: NDArray[Any]) -> None:
    for i in range(len(values)):
        values[i] = 0
