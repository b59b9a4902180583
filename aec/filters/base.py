"""The interface that all sample-by-sample filters share."""

import math
from abc import ABC, abstractmethod
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from aec import samples
from aec.algorithms import STEPS
from aec.errors import InputError, Parameter
from aec.kernels.jit import inlined, kernel
from aec.kernels.lanes import aligned_zeros
from aec.settings import require_between

STEP = STEPS["time"]
DELTA = 1e-6  # the power of a signal at -60 dBFS
MAX_TAPS = 2**22  # over 20 s at 192 kHz


class Batch(NamedTuple):
    """One call's work, as the kernels get it."""

    history: np.ndarray  # the input, newest first, so that each sample's input vector is a plain slice
    channels: int  # interleaved in `history`
    y: np.ndarray
    errors: np.ndarray
    step: float
    delta: float
    normalized: bool


class AdaptiveFilter(ABC):
    """An FIR filter that learns, a sample at a time, how a signal `y` follows from a signal `x`."""

    def __init__(self, taps: int, step: float, delta: float, *, normalized: bool) -> None:
        require_between("taps", taps, 1, MAX_TAPS, whole=True)
        require_positive("step", step, below=2 if normalized else math.inf)
        require_positive("delta", delta)
        if normalized not in (True, False):
            raise InputError(f"normalized must be True or False, not {normalized!r}")
        self.taps = int(taps)
        self.step = float(step)
        self.delta = float(delta)
        self.normalized = bool(normalized)
        self.reset()

    @property
    def weights(self) -> np.ndarray:
        """A copy of the weights; `weights[0]` multiplies the newest sample."""
        return self._weights * self._scale

    def reset(self) -> None:
        """Forget the weights and the past input."""
        self._past: np.ndarray = np.zeros(self.taps, np.float32)  # a whole vector, which even an empty block reads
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
        real = np.float32 if np.result_type(x, y, np.float32) == np.float32 else np.float64
        history = np.concatenate([samples.from_pcm(x)[::-1], self._past], dtype=real)
        errors = self.adapt(history, samples.from_pcm(y).astype(real), self.step, self.delta)
        self._past = history[: self.taps].copy()
        if not (np.isfinite(errors).all() and np.isfinite(self._weights).all()):
            self.reset()
            raise InputError(f"the filter diverged and was reset: step={self.step:g} is too large for these signals")
        if y.dtype == np.int16:
            return samples.like(errors, y)
        return errors.astype(np.result_type(y, np.float32), copy=False)

    def adapt(self, history: np.ndarray, y: np.ndarray, step: float, delta: float, channels: int = 1) -> np.ndarray:
        """The unchecked core of `process`, for a caller that keeps the past input and varies the step and δ.

        `history` is the input, newest first, `channels` interleaved: `taps + (len(y) - 1) * channels` values or more.
        """
        if self._weights.dtype != y.dtype:
            self._weights, self._gains = _aligned(self._weights, y.dtype), _aligned(self._gains, y.dtype)
        errors = np.empty_like(y)
        self._run(Batch(history, channels, y, errors, step, delta, self.normalized))
        return errors

    def shift(self, taps: int) -> None:
        """Move the weights toward index 0 (away, if negative), for an input that is now that much more delayed."""
        source = np.arange(self.taps) + taps
        self._weights[:] = np.where((source >= 0) & (source < self.taps), self._weights[source % self.taps], 0)

    @abstractmethod
    def _run(self, batch: Batch) -> None: ...


@inlined
def input_vector(batch: Batch, n: int, taps: int) -> np.ndarray:
    """x(n)"""
    start = (len(batch.y) - 1 - n) * batch.channels
    return batch.history[start : start + taps]


@kernel
def step_size(batch: Batch, energy: float, scale: float) -> float:
    """µ, given xᵀG x, for gains that are `scale` times too large. Scaling them first would take a second division."""
    if not batch.normalized:
        return batch.step / scale
    return batch.step / (energy + batch.delta * scale) if energy > 0 else 0.0  # in silence a tiny δ would give ∞ · 0


def require_positive(name: str, value: float, *, below: float = math.inf) -> None:
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 < value < below):
        limit = f" and below {below}" if below < math.inf else ""
        raise InputError(Parameter(name), f" must be a number above 0{limit}, not {value!r}")


def _finite_vector(name: str, values: ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "fiu":
        raise InputError(f"{name} must be one-dimensional and real, not {array.dtype} of shape {array.shape}")
    samples.require_valid(name, array, any_level=True)
    return array


def _aligned(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    copy = aligned_zeros(values.shape, dtype)
    copy[:] = values
    return copy
