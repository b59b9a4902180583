"""The kernels' real FFT. The libraries that a kernel can call allocate memory on every call, and this one does not.

A signal's even and odd samples are taken as one complex signal. The first pass is a short DFT, whose outputs fill the
lanes of a vector. From there on each lane is a transform of its own, so Stockham's passes work on whole vectors and
need no reordering. Last, the spectra of the even and the odd samples are separated and combined.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from aec.canceller.common.dsp import Reals, Spectra, clear, dot, f32, spectra
from aec.kernels.jit import kernel
from aec.kernels.lanes import LANES, conjugate, lanes, mirrored, zero
from aec.kernels.memory import copy

J = np.complex64(1j)
at = np.uintp  # an index that numba need not test for being negative


class Fft(NamedTuple):
    """For one even length of at least 32 samples, with no prime factor over 5."""

    lane_twiddles: Spectra  # (vectors · LANES,): of the first pass
    twiddles: Spectra  # (vectors,): of the others
    bin_twiddles: Spectra  # (2, bins): for combining, in the forward and the inverse transform
    work: Spectra  # (2, (vectors + 1) · LANES)


def new_fft(size: int) -> Fft:
    tables = _tables(size)
    return Fft(*tables, spectra(2, len(tables[0]) + LANES))


@functools.lru_cache
def _tables(size: int) -> tuple[Spectra, Spectra, Spectra]:
    half, lane = size // 2, np.arange(LANES)
    width = max(count for count in range(1, LANES + 1) if half % count == 0)
    vectors = np.arange(half // width)
    bins = np.outer([1, -1], np.arange(half + 1) / size - 1 / 4)
    return _phasors(np.outer(vectors, lane).ravel() / half), _phasors(vectors / len(vectors)), _phasors(bins)


def _phasors(turns: np.ndarray) -> Spectra:
    table = spectra(*turns.shape)
    table[:] = np.exp(-2j * np.pi * turns).round(12)
    return table


# For each size up to LANES, the DFT's matrix, filled up with rows of zeros.
_SIZES, _ROWS, _COLUMNS = np.ogrid[: LANES + 1, :LANES, :LANES]
_DFTS = (_phasors(_ROWS * _COLUMNS / _SIZES.clip(1)) * (_ROWS < _SIZES)).reshape(LANES + 1, -1)


@kernel
def fft(plan: Fft, signal: Reals, spectrum: Spectra) -> None:
    """Any spare bins at the end stay zero."""
    if dot(signal, signal) == 0:  # as the side of a stereo pair mostly is
        clear(spectrum)
        return
    pairs = plan.work[_transform(plan, signal.view(np.complex64))]
    pairs[len(signal) // 2] = pairs[0]
    _combine(plan.bin_twiddles[0], pairs, spectrum, False)


@kernel
def ifft(plan: Fft, spectrum: Spectra, signal: Reals) -> None:
    """The forward transform of a reversed spectrum. The first and the last bin count as real."""
    pairs = plan.work[1][: len(signal) // 2 + 1]
    _combine(plan.bin_twiddles[1], spectrum, pairs, True)
    first, last = spectrum[0].real / f32(len(signal)), spectrum[len(signal) // 2].real / f32(len(signal))
    pairs[0] = complex(first + last, first - last)
    copy(plan.work[_transform(plan, pairs[:-1])], signal.view(np.complex64))


@kernel
def _combine(twiddles: Spectra, source: Spectra, out: Spectra, inverse: bool) -> None:
    """From the pairs' spectrum to the signal's, or back to the pairs' in reverse. It works inward from both ends."""
    bins = len(twiddles)
    scale, top = f32(0.5) / f32(bins - 1 if inverse else 1), bins // LANES - 1
    source_tops, out_tops = lanes(source[bins % LANES :]), lanes(out[bins % LANES :])
    for k in range(bins // 2 // LANES + 1):
        low, high = lanes(source)[k], conjugate(mirrored(source_tops[at(top - k)]))
        even, odd = scale * (low + high), scale * (lanes(twiddles)[k] * (high - low))
        low, high = (conjugate(even - odd), even + odd) if inverse else (even + odd, conjugate(even - odd))
        lanes(out)[k], out_tops[at(top - k)] = low, mirrored(high)


@kernel
def _transform(plan: Fft, signal: Spectra) -> int:
    """The complex FFT. Return the row of `work` that holds it."""
    vectors, row, stride = len(plan.twiddles), 0, 1
    _first_pass(plan, signal)
    while stride < vectors:
        left, source, out = vectors // stride, lanes(plan.work[row]), lanes(plan.work[1 - row])
        if left % 4 == 0:
            stride = _pass(plan.twiddles, 4, stride, source, out)
        elif left % 2 == 0:
            stride = _pass(plan.twiddles, 2, stride, source, out)
        elif left % 3 == 0:
            stride = _pass(plan.twiddles, 3, stride, source, out)
        else:
            stride = _pass(plan.twiddles, 5, stride, source, out)
        row = 1 - row
    width = len(signal) // vectors
    if width == LANES:
        return row
    for k in range(vectors):  # each vector covers the unused lanes of the one before
        lanes(plan.work[1 - row][k * width :])[0] = lanes(plan.work[row])[k]
    return 1 - row


@kernel
def _first_pass(plan: Fft, signal: Spectra) -> None:
    out, dft, vectors = lanes(plan.work[0]), lanes(_DFTS[len(signal) // len(plan.twiddles)]), len(plan.twiddles)
    for n in range(vectors):
        real = imag = zero(out)
        for i in range(LANES):
            sample = signal[at(n + min(i * vectors, len(signal) - vectors))]
            real += sample.real * dft[i]
            imag += sample.imag * dft[i]
        out[n] = lanes(plan.lane_twiddles)[n] * (real + J * imag)


@kernel
def _pass(twiddles: Spectra, radix: int, stride: int, source: Any, out: Any) -> int:
    """Return the next stride. It is compiled for each `radix`, so the inner loops and their tests vanish."""
    part, start = len(twiddles) // radix, 0
    for n in range(part):
        start += stride * (n == start + stride)
        for j in range(radix):
            real = imag = zero(out)
            for i in range(radix):
                value, root = source[at(n + i * part)], _DFTS[radix, j * LANES + i]
                real = real + root.real * value if root.real else real
                imag = imag + root.imag * value if root.imag else imag
            out[at(n + (radix - 1) * start + j * stride)] = twiddles[at(j * start)] * (real + J * imag) if j else real
    return radix * stride
