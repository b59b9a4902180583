"""IPNLMS in one pass over the taps a sample instead of four: the fast path for float32.

Its gain is `even + slope · |h|`, so xᵀG x = even · Σx² + slope · Σ|h|x², and those sums need not wait for ‖h‖₁.
Each pass finishes the last sample's update and takes the new sample's sums.

The taps are dealt out to a vector's lanes in long runs, so a row holds taps that lie far apart. The next sample's
input is then the same rows, moved by one: every load is aligned, and each x² is computed once.
"""

from typing import Any

import numpy as np

from aec.filters import rules
from aec.filters.base import Block, step_size
from aec.jit import entry, kernel
from aec.lanes import WIDE_LANES, aligned_zeros, keep_rolled, total, wide_lanes, zero

CHUNK = 512  # samples whose rows are laid out at once, so that they stay in the processor's cache


def count_runs(taps: int, channels: int) -> int:
    """The most runs of one length that each channel's taps can be cut into; zero if that leaves most lanes idle."""
    counts = range(WIDE_LANES // channels, WIDE_LANES // channels // 4, -1)
    return next((runs for runs in counts if taps % (runs * channels) == 0), 0)


def adapt(block: Block, kappa: float, weights: np.ndarray, runs: int) -> None:
    dealt = weights.reshape(runs, -1, block.channels).swapaxes(0, 1)
    length, inputs = len(dealt), min(CHUNK, len(block.y))
    rows = aligned_zeros((3 * length + 2 * inputs, WIDE_LANES), np.float32)
    h, x, squares = rows[:length], rows[length : 2 * length + inputs], rows[2 * length + inputs :]
    used = h[:, : runs * block.channels].reshape(dealt.shape)
    used[:] = dealt
    _adapt(block, kappa, len(weights), h.ravel(), x.ravel(), squares.ravel(), np.empty(inputs))
    dealt[:] = used


@entry
def _adapt(
    block: Block, kappa: float, taps: int, h: np.ndarray, x: np.ndarray, squares: np.ndarray, powers: np.ndarray
) -> None:
    h_rows, x_rows, square_rows = wide_lanes(h), wide_lanes(x), wide_lanes(squares)
    for first in range(0, len(block.y), CHUNK):
        count = min(CHUNK, len(block.y) - first)
        history = block.history[(len(block.y) - first - count) * block.channels :]
        _deal(history, block.channels, taps, len(h_rows), count, x, squares)
        _sum_powers(history, block.channels, taps, powers[:count])
        even_rate = slope_rate = np.float32(0)
        for row in range(count - 1, -1, -1):
            n = first + count - 1 - row
            estimate, norm, weighted = _update_and_sum(h_rows, even_rate, slope_rate, x_rows[row:], square_rows[row:])
            block.errors[n] = error = block.y[n] - estimate
            even, slope = rules.ipnlms_terms(norm, taps, kappa)
            rate = error * step_size(block, even * powers[row] + slope * weighted)
            even_rate, slope_rate = np.float32(rate * even), np.float32(rate * slope)
        for i in range(len(h_rows)):
            h_rows[i] += (even_rate + slope_rate * abs(h_rows[i])) * x_rows[i]


@kernel
def _deal(
    history: np.ndarray, channels: int, taps: int, run: int, count: int, x: np.ndarray, squares: np.ndarray
) -> None:
    """Fill the rows of the `count` newest input vectors."""
    for lane in range(taps // run):
        source, target = history[lane // channels * run * channels + lane % channels :], x[lane:]
        for row in range(count + run - 1):
            target[np.uintp(row * WIDE_LANES)] = source[np.uintp(row * channels)]
    for i in range((count + run - 1) * WIDE_LANES):
        squares[i] = x[i] * x[i]


@kernel
def _sum_powers(history: np.ndarray, channels: int, taps: int, powers: np.ndarray) -> None:
    """Σx² of each input vector, as a running sum in float64."""
    power = 0.0
    for tap in range(taps):
        power += np.float64(history[tap]) ** 2
    powers[0] = power
    for row in range(1, len(powers)):
        for tap in range((row - 1) * channels, row * channels):
            power += np.float64(history[tap + taps]) ** 2 - np.float64(history[tap]) ** 2
        powers[row] = power


@kernel
def _update_and_sum(h: Any, even_rate: Any, slope_rate: Any, x: Any, squares: Any) -> tuple[float, float, float]:
    """Apply the last sample's update, whose input is a row further on, and return hᵀx, ‖h‖₁ and Σ|h|x²."""
    estimate = norm = weighted = zero(h)
    for i in range(len(h)):
        keep_rolled()
        h[i] = weight = h[i] + (even_rate + slope_rate * abs(h[i])) * x[i + 1]
        estimate += weight * x[i]
        norm += abs(weight)
        weighted += abs(weight) * squares[i]
    return total(estimate), total(norm), total(weighted)
