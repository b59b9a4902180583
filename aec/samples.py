"""The users' arrays: checked, turned into floats within ±1, and turned back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aec.errors import InputError
from aec.settings import INT16_FULL_SCALE, LARGEST_SAMPLE

Bytes = bytes | bytearray | memoryview

_FLOAT32 = np.dtype(np.float32)


def checked_frames(name: str, signal: ArrayLike, *, any_level: bool = False) -> NDArray[np.float32]:
    """`as_frames`, and `require_valid`. The result may share memory with `signal`."""
    frames = as_frames(name, np.asarray(signal))
    require_valid(name, frames, any_level=any_level)
    return frames


def as_frames(name: str, signal: NDArray[Any]) -> NDArray[np.float32]:
    """Contiguous float32 of shape (frames, channels)."""
    if signal.ndim != 1 and (signal.ndim != 2 or not signal.shape[1]):
        if signal.dtype.kind in "OSU" and not signal.ndim:  # a file's name, bytes or None
            raise InputError(f"{name} must be an array of samples, not {type(signal.item()).__name__}")
        raise InputError(f"{name} must have the shape (frames,) or (frames, channels), not {signal.shape}")
    if signal.dtype is not _FLOAT32:
        if signal.dtype.kind != "f" and not _is_pcm(signal):
            raise InputError(f"{name} must be float or int16, not {signal.dtype}")
        signal = from_pcm(signal).astype(np.float32, copy=False)
    return np.ascontiguousarray(signal if signal.ndim == 2 else signal[:, None])


def require_valid(name: str, signal: ArrayLike, *, any_level: bool = False) -> None:
    """Refuse NaN and infinity and, unless `any_level`, samples that would overflow the canceller."""
    if type(signal) is np.ndarray and signal.dtype is _FLOAT32 and np.vdot(signal, signal) <= LARGEST_SAMPLE**2:
        return  # the usual case, and far quicker to see
    if not np.isfinite(signal).all():
        raise InputError(f"{name} holds NaN or infinity")
    if not any_level and (np.abs(signal) > np.float32(LARGEST_SAMPLE)).any():
        raise InputError(f"{name} holds samples far outside [-1, 1]")


def as_array(name: str, sound: ArrayLike | Bytes, channels: int = 1) -> NDArray[Any]:
    """Bytes are interleaved 16-bit PCM."""
    if not isinstance(sound, Bytes):
        return np.asarray(sound)
    pcm = bytes(sound)
    if len(pcm) % (2 * channels):
        raise InputError(f"{name} must be whole 16-bit samples, but has {len(pcm)} bytes")
    return np.frombuffer(pcm, "<i2").reshape(-1, channels)


def from_pcm(signal: NDArray[Any]) -> NDArray[Any]:
    """int16 as float32 within ±1; any other type as it is."""
    return signal / np.float32(INT16_FULL_SCALE) if _is_pcm(signal) else signal


def like(frames: NDArray[Any], original: NDArray[Any]) -> NDArray[Any]:
    """Back to the shape of `original`, and to its type, which is float or int16."""
    signal = frames if original.ndim == 2 else frames.ravel()
    if signal.dtype is original.dtype:
        return signal
    if _is_pcm(original):
        signal = np.clip(np.rint(signal * INT16_FULL_SCALE), -INT16_FULL_SCALE, INT16_FULL_SCALE - 1)
    return signal.astype(original.dtype)


def _is_pcm(signal: NDArray[Any]) -> bool:
    return signal.dtype.kind == "i" and signal.itemsize == 2
