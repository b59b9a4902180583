"""IPNLMS in one pass over the taps a sample instead of four: the fast path for float32.

Its gain is in proportion to `even + slope · |h|`, so xᵀG x follows from Σx² and Σ|h|x², and those sums need not wait
for ‖h‖₁. Each pass finishes the last sample's update and takes the new sample's sums.

The taps are dealt out to a vector's lanes in long runs, so a row holds taps that lie far apart. The next sample's
input is then the same rows, moved by one: every load is aligned, and the pass finds each x² ready.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uintp as index  # unsigned, or numba checks at each use whether it counts from the end

from aec.filters import rules
from aec.filters.base import Batch, input_vector, step_size
from aec.kernels.jit import entry, inlined, kernel
from aec.kernels.lanes import WIDE_LANES, aligned_zeros, keep_rolled, total, wide_lanes, zero

CHUNK = 1024  # samples whose rows are held at once, so that they stay in the processor's cache


class Rows(NamedTuple):
    """Flat arrays of rows that are `WIDE_LANES` wide. The input is newest first, like the batch's history."""

    h: np.ndarray
    x: np.ndarray
    squares: np.ndarray
    first_taps: np.ndarray  # where each lane's run begins


def count_runs(taps: int, channels: int) -> int:
    """The most runs of one length that each channel's taps can be cut into; zero if that leaves most lanes idle."""
    counts = range(WIDE_LANES // channels, WIDE_LANES // channels // 4, -1)
    return next((runs for runs in counts if taps % (runs * channels) == 0), 0)


def adapt(batch: Batch, kappa: float, weights: np.ndarray, runs: int) -> None:
    dealt = weights.reshape(runs, -1, batch.channels).swapaxes(0, 1)
    length, inputs = len(dealt), min(CHUNK, len(batch.y))
    room = aligned_zeros((3 * length + 2 * inputs, WIDE_LANES), np.float32)
    h, x, squares = room[:length], room[length : 2 * length + inputs], room[2 * length + inputs :]
    first_taps = np.arange(len(weights), dtype=index).reshape(runs, -1)[:, : batch.channels].flatten()
    used = h[:, : len(first_taps)].reshape(dealt.shape)
    used[:] = dealt
    _adapt(batch, kappa, Rows(h.ravel(), x.ravel(), squares.ravel(), first_taps))
    dealt[:] = used


@entry
def _adapt(batch: Batch, kappa: float, rows: Rows) -> None:
    h, x, squares = wide_lanes(rows.h), wide_lanes(rows.x), wide_lanes(rows.squares)
    taps = len(h) * len(rows.first_taps)
    for first in range(0, len(batch.y), CHUNK):
        last = min(first + CHUNK, len(batch.y)) - 1
        history = input_vector(batch, last, taps + (last - first) * batch.channels)
        for row in range(last - first, last - first + len(h)):
            _deal(history, batch.channels, row, rows)
        next_power = _power(input_vector(batch, first, taps))
        rates = np.float32(0), np.float32(0)
        for n in range(first, last + 1):
            row, power = last - n, next_power
            if n < last:  # a sample ahead, this fills the wait for the division below
                _deal(history, batch.channels, row - 1, rows)
                next_power += _power_gained(history, batch.channels, row - 1, taps)
            estimate, norm, weighted = _update_and_sum(h, rates, x, squares, row)
            batch.errors[index(n)] = error = batch.y[index(n)] - estimate
            even, slope, scale = rules.ipnlms_terms(norm, taps, kappa)
            rate = error * step_size(batch, even * power + slope * weighted, scale)
            rates = np.float32(rate * even), np.float32(rate * slope)
        for i in range(len(h)):
            h[i] = _updated(h[i], rates, x[i])


@inlined
def _update_and_sum(h: Any, rates: Any, x: Any, squares: Any, row: int) -> tuple[float, float, float]:
    """Apply the last sample's update, whose input is a row further on, and return hᵀx, ‖h‖₁ and Σ|h|x².

    The sums trail the update by a row, so that the processor always has work that is ready.
    """
    sums, end = (zero(h), zero(h), zero(h)), len(h) - 1
    h[0] = weight = _updated(h[0], rates, x[index(row + 1)])
    for i in range(end):
        keep_rolled()
        following = _updated(h[i + 1], rates, x[index(row + i + 2)])
        keep_rolled()
        sums = _summed(sums, weight, x[index(row + i)], squares[index(row + i)])
        h[i + 1] = weight = following
    estimate, norm, weighted = _summed(sums, weight, x[index(row + end)], squares[index(row + end)])
    return total(estimate), total(norm), total(weighted)


@kernel
def _updated(weight: Any, rates: Any, x: Any) -> Any:
    even, slope = rates
    return weight + (even + slope * abs(weight)) * x


@kernel
def _summed(sums: Any, weight: Any, x: Any, square: Any) -> Any:
    estimate, norm, weighted = sums
    return estimate + weight * x, norm + abs(weight), weighted + abs(weight) * square


@inlined
def _deal(history: np.ndarray, channels: int, row: int, rows: Rows) -> None:
    for lane in range(len(rows.first_taps)):
        keep_rolled()
        sample, place = history[index(row * channels) + rows.first_taps[lane]], index(row * WIDE_LANES + lane)
        rows.x[place], rows.squares[place] = sample, sample * sample


@kernel
def _power(x: np.ndarray) -> float:
    """Σx², in float64 since it starts a running sum."""
    power = 0.0
    for tap in range(len(x)):
        power += np.float64(x[tap]) ** 2
    return power


@inlined
def _power_gained(history: np.ndarray, channels: int, row: int, taps: int) -> float:
    """What Σx² gains as the samples of `row` enter the input vector and the oldest leave."""
    gained = 0.0
    for tap in range(row * channels, (row + 1) * channels):
        keep_rolled()
        gained += np.float64(history[index(tap)]) ** 2 - np.float64(history[index(tap + taps)]) ** 2
    return gained
