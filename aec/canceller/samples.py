"""The users' arrays, checked and turned into the kernels' float32 and back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aec.canceller.dsp import Reals
from aec.errors import InputError
from aec.jit import entry

INT16_SCALE = 32768
LARGEST_SAMPLE = 65536.0  # far past full scale; beyond it, products of powers could overflow float32


def as_frames(name: str, signal: NDArray[Any]) -> Reals:
    """Contiguous float32 of shape (frames, channels)."""
    if signal.ndim not in (1, 2) or signal.shape[1:] == (0,):
        raise InputError(f"{name} must have the shape (frames,) or (frames, channels), not {signal.shape}")
    if signal.dtype.kind == "i" and signal.itemsize == 2:
        signal = signal / np.float32(INT16_SCALE)
    elif signal.dtype.kind != "f":
        raise InputError(f"{name} must be float or int16, not {signal.dtype}")
    frames = np.ascontiguousarray(signal, np.float32)
    return frames if frames.ndim == 2 else frames[:, None]


def like(frames: Reals, original: NDArray[Any]) -> NDArray[Any]:
    """Back to the shape and type of `original`."""
    if original.dtype.kind == "i":
        frames = np.clip(np.rint(frames * INT16_SCALE), -INT16_SCALE, INT16_SCALE - 1)
    return frames.reshape(original.shape).astype(original.dtype, order="C", copy=False)


@entry
def all_in_range(frames: Reals) -> bool:
    """False for NaN too."""
    good = True
    for sample in frames.flat:
        good &= bool(abs(sample) <= LARGEST_SAMPLE)
    return good
