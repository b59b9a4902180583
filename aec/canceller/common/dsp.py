"""The kernels' basics: array types, and arithmetic that stays in float32."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aec.kernels.jit import kernel
from aec.kernels.lanes import aligned_zeros

Reals = NDArray[np.float32]
Spectra = NDArray[np.complex64]

f32: Any = np.float32  # a bare Python constant would widen a whole loop to float64
TINY = f32(1e-20)  # a power far under any converter's noise, which keeps divisions finite


def reals(*shape: int) -> Reals:
    return aligned_zeros(shape, np.float32)


def spectra(*shape: int) -> Spectra:
    return aligned_zeros(shape, np.complex64)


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
