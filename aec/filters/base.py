"""The interface that all sample-by-sample filters share."""

import math
from abc import ABC, abstractmethod
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from aec.errors import InputError
from aec.settings import require_between

STEP = 0.5
DELTA = 1e-6  # the power of a signal at -60 dBFS
MAX_TAPS = 2**22  # over 20 s at 192 kHz
INT16_FULL_SCALE = 32_768
CACHE_LINE_BYTES = 64


class AdaptiveFilter(ABC):
    """An FIR filter that learns, a sample at a time, how a signal `y` follows from a signal `x`."""

    def __init__(self, taps: int, step: float, *, normalized: bool) -> None:
        require_between("taps", taps, 1, MAX_TAPS, whole=True)
        require_positive("step", step, below=2 if normalized else math.inf)
        if normalized not in (True, False):
            raise InputError(f"normalized must be True or False, not {normalized!r}")
        self.taps = int(taps)
        self.step = float(step)
        self.normalized = bool(normalized)
        self.reset()

    @property
    def weights(self) -> np.ndarray:
        """A copy of the weights; `weights[0]` multiplies the newest sample. Assign to start from a known path."""
        return self._weights * self._scale

    @weights.setter
    def weights(self, values: ArrayLike) -> None:
        values = _finite_vector("weights", values)
        if len(values) != self.taps:
            raise InputError(f"weights must have {self.taps} values, not {len(values)}")
        self._weights[:], self._scale = values, 1.0

    def reset(self) -> None:
        """Forget the weights and the past input."""
        self._past = np.zeros(self.taps - 1, np.float32)
        self._weights = _aligned(np.zeros(self.taps), np.float64)
        self._scale = 1.0  # a factor on all weights, for a kernel that saves a pass by applying it late
        self._gains = _aligned(self._weights, np.float64)

    def process(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Adapt to the next samples and return their a priori errors, in the type of `y`.

        The work is done in float64 if either signal is, and otherwise in float32, which is faster.
        """
        x, y = _finite_vector("x", x), _finite_vector("y", y)
        if len(x) != len(y):
            raise InputError(f"x and y must be equally long, not {len(x)} and {len(y)} samples")
        real = np.float64 if np.result_type(x, y, np.float32) != np.float32 else np.float32
        history = np.concatenate([_from_pcm(x)[::-1], self._past], dtype=real)
        errors = self.adapt(history, _from_pcm(y).astype(real), self.step)
        self._past = history[: self.taps - 1].copy()
        if not (np.isfinite(errors).all() and np.isfinite(self._weights).all()):
            self.reset()
            raise InputError(f"the filter diverged and was reset: step={self.step:g} is too large for these signals")
        if y.dtype == np.int16:
            return np.rint(errors * INT16_FULL_SCALE).clip(-INT16_FULL_SCALE, INT16_FULL_SCALE - 1).astype(np.int16)
        return errors.astype(np.result_type(y, np.float32), copy=False)

    def adapt(self, history: np.ndarray, y: np.ndarray, step: float, channels: int = 1) -> np.ndarray:
        """The unchecked core of `process`, for a caller that keeps the past input and varies the step.

        `history` is the input, newest first, with its `channels` interleaved: `taps + (len(y) - 1) * channels` values.
        """
        if self._weights.dtype != y.dtype:
            self._weights, self._gains = _aligned(self._weights, y.dtype), _aligned(self._gains, y.dtype)
        errors = np.empty_like(y)
        self._run(history, channels, y, step, errors)
        return errors

    @abstractmethod
    def _run(self, history: np.ndarray, channels: int, y: np.ndarray, step: float, errors: np.ndarray) -> None: ...


def require_positive(name: str, value: float, *, below: float = math.inf) -> None:
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 < value < below):
        limit = f" and below {below}" if below < math.inf else ""
        raise InputError(f"{name} must be a number above 0{limit}, not {value!r}")


def _finite_vector(name: str, values: ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "fiu":
        raise InputError(f"{name} must be one-dimensional and real, not {array.dtype} of shape {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity")
    return array


def _from_pcm(signal: np.ndarray) -> np.ndarray:
    return signal / np.float32(INT16_FULL_SCALE) if signal.dtype == np.int16 else signal


def _aligned(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A copy that starts on a cache line, so that no vector load or store straddles two."""
    room = np.empty(len(values) + CACHE_LINE_BYTES, dtype)
    copy = room[-room.ctypes.data % CACHE_LINE_BYTES // room.itemsize :][: len(values)]
    copy[:] = values
    return copy
