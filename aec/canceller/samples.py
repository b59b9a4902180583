"""The users' arrays, checked and turned into the kernels' float32 and back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aec.canceller.front.dsp import Reals
from aec.errors import InputError
from aec.kernels.jit import entry, kernel
from aec.settings import INT16_FULL_SCALE, LARGEST_SAMPLE

_FLOAT32 = np.dtype(np.float32)


def as_frames(name: str, signal: NDArray[Any]) -> Reals:
    """Contiguous float32 of shape (frames, channels)."""
    if signal.ndim != 1 and (signal.ndim != 2 or not signal.shape[1]):
        raise InputError(f"{name} must have the shape (frames,) or (frames, channels), not {signal.shape}")
    if signal.dtype is not _FLOAT32:
        signal = _to_float32(name, signal)
    return np.ascontiguousarray(signal if signal.ndim == 2 else signal[:, None])


def _to_float32(name: str, signal: NDArray[Any]) -> Reals:
    if signal.dtype.kind == "i" and signal.itemsize == 2:
        return signal / np.float32(INT16_FULL_SCALE)
    if signal.dtype.kind != "f":
        raise InputError(f"{name} must be float or int16, not {signal.dtype}")
    return signal.astype(np.float32)


def like(frames: Reals, original: NDArray[Any]) -> NDArray[Any]:
    """Back to the shape and type of `original`."""
    signal = frames if original.ndim == 2 else frames.ravel()
    if original.dtype is _FLOAT32:
        return signal
    if original.dtype.kind == "i":
        signal = np.clip(np.rint(signal * INT16_FULL_SCALE), -INT16_FULL_SCALE, INT16_FULL_SCALE - 1)
    return signal.astype(original.dtype)


def range_error(name: str, signal: ArrayLike) -> InputError:
    fault = "samples far outside [-1, 1]" if np.isfinite(signal).all() else "NaN or infinity"
    return InputError(f"{name} holds {fault}")


@entry
def first_out_of_range(first: Reals, second: Reals) -> int:
    """1 or 2 for the first argument that holds a huge sample or NaN, and 0 if neither does."""
    return 1 if not _in_range(first) else 2 if not _in_range(second) else 0


@kernel
def _in_range(frames: Reals) -> bool:
    good = True
    for sample in frames.flat:
        good &= bool(abs(sample) <= LARGEST_SAMPLE)
    return good
