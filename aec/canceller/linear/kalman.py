"""A partitioned-block frequency-domain adaptive filter, overlap-save, with a Kalman step.

Per bin, with X the far end's spectra, E the error, Ψ its power and G each weight's uncertainty:

    μ = step · G / (Σ G|X|² + 2Ψ)
    W += μ X* E
    G *= 1 - (1 - step/2) μ|X|²
    G += change · (0.6 |W|² + 0.4 g Σ|W|² - G)

It is the papers' update h += G x e / (xᵀGx + δ). Double talk raises Ψ and so slows it, with no
detector. The gain rule's shares g decide in which partitions uncertainty starts and regrows.

A block takes `predict`, `compare`, an FFT of the error, `constrain` and `adapt`. `rows` is always
how many of the filter's rows are in use.
"""

import math
from typing import NamedTuple

from aec.canceller.common.dsp import TINY, Reals, Spectra, clear, f32, loudest, reals, spectra
from aec.canceller.common.fft import Fft, fft, ifft
from aec.canceller.common.framing import Framing
from aec.canceller.common.record import Record
from aec.canceller.common.units import smoothing
from aec.canceller.delay.delay_line import DelayLine, slot
from aec.kernels.jit import kernel
from aec.kernels.lanes import conjugate_times, lanes, squared, total, zero

LEAST_WRAPPING = f32(0.01)  # per block, so that every partition has its turn
OWN_SHARE = f32(0.6)  # of new uncertainty, that follows each weight's own power and not its partition's share
UNHEARD_LEAK = f32(smoothing(20.0))
UNHEARD_TRUST = f32(0.05)  # the leak is halved at this trust


class FilterScalars(Record):
    change: float  # the share of the path that is expected to change in a block
    error_smoothing: float
    turn: int = 0  # the row that is being constrained
    error_energy: float = 0.0  # of the last block


class Filter(NamedTuple):
    weights: Spectra  # (partitions · channels, bins)
    uncertainty: Reals  # the same shape
    shares: Reals  # (partitions · channels,)
    wrapped: Reals  # about how far each row has wrapped around since it was constrained: most where it learns most
    error: Spectra  # of the last block, zero-padded in front
    window: Reals  # the same in time, until `constrain` and `adapt` use it as scratch
    error_power: Reals  # Ψ
    expected: Reals  # Σ G|X|²: twice the power of the echo that the filter expects to have missed
    scalars: FilterScalars


def new_filter(framing: Framing, *, change_s: float, error_s: float) -> Filter:
    """The path is expected to change wholly in `change_s`, and Ψ is smoothed over `error_s`."""
    rows, bins = framing.most_rows, framing.bins
    return Filter(
        weights=spectra(rows, bins),
        uncertainty=reals(rows, bins),
        shares=reals(rows),
        wrapped=reals(rows),
        error=spectra(bins),
        window=reals(2 * framing.block),
        error_power=reals(bins),
        expected=reals(bins),
        scalars=FilterScalars(change=smoothing(change_s), error_smoothing=smoothing(error_s)),
    )


@kernel
def predict(filter: Filter, line: DelayLine, rows: int) -> None:
    """Put the spectrum of the block's echo in `error`."""
    clear(filter.error)
    clear(filter.expected)
    echo, expected = lanes(filter.error), lanes(filter.expected)
    for row in range(rows):
        filter.wrapped[row] += math.sqrt(filter.shares[row]) + LEAST_WRAPPING
        if not line.means[slot(line, row)]:
            continue
        weights, far = lanes(filter.weights[row]), lanes(line.spectra[slot(line, row)])
        uncertainty, far_power = lanes(filter.uncertainty[row]), lanes(line.powers[slot(line, row)])
        for k in range(len(echo)):
            echo[k] += weights[k] * far[k]
            expected[k] += uncertainty[k] * far_power[k]
    filter.scalars.turn = loudest(filter.wrapped[:rows])
    filter.wrapped[filter.scalars.turn] = 0


@kernel
def compare(filter: Filter, plan: Fft, mic: Reals) -> None:
    """Put the error in `window`, without the half that has wrapped around."""
    ifft(plan, filter.error, filter.window)
    error = filter.window[len(mic) :]
    for i in range(len(mic)):
        error[i] = mic[i] - error[i]
    clear(filter.window[: len(mic)])


@kernel
def constrain(filter: Filter, plan: Fft) -> None:
    """The gradient constraint, for the row whose turn it is. More rows in a block gain nothing."""
    weights = filter.weights[filter.scalars.turn]
    ifft(plan, weights, filter.window)
    clear(filter.window[len(filter.window) // 2 :])
    fft(plan, filter.window, weights)


@kernel
def adapt(filter: Filter, line: DelayLine, rows: int, step: float) -> None:
    error, error_power = lanes(filter.error), lanes(filter.error_power)
    error_smoothing, learnt = f32(filter.scalars.error_smoothing), f32(1) - f32(0.5) * step
    expected, inverse = lanes(filter.expected), lanes(filter.window)
    for k in range(len(error)):
        error_power[k] += error_smoothing * (squared(error[k]) - error_power[k])
        inverse[k] = step / (expected[k] + 2 * error_power[k] + TINY)
    for row in range(rows):
        if not line.means[slot(line, row)]:
            continue
        weights, far = lanes(filter.weights[row]), lanes(line.spectra[slot(line, row)])
        uncertainty, far_power = lanes(filter.uncertainty[row]), lanes(line.powers[slot(line, row)])
        for k in range(len(error)):
            gain = uncertainty[k] * inverse[k]
            weights[k] += gain * conjugate_times(far[k], error[k])
            uncertainty[k] *= 1 - learnt * gain * far_power[k]


@kernel
def measure_path(weights: Spectra, trust: Reals, norms: Reals, path_power: Reals) -> None:
    """Each partition's norm, counting each bin as far as it is trusted, and Σ|W|² in each bin."""
    clear(path_power)
    whole, trusted = lanes(path_power), lanes(trust)
    for row in range(len(weights)):
        partition, energy = lanes(weights[row]), zero(whole)
        for k in range(len(partition)):
            power = squared(partition[k])
            whole[k] += power
            energy += trusted[k] * power
        norms[row] = math.sqrt(total(energy))


@kernel
def regrow(filter: Filter, rows: int, blocks: int, path_power: Reals, floor: Reals, ceiling: float) -> None:
    """Add the uncertainty that `blocks` of time bring. Each bin has at least its `floor` to share out."""
    change, whole, least = f32(blocks * filter.scalars.change), lanes(path_power), lanes(floor)
    for row in range(rows):
        weights, uncertainty, share = lanes(filter.weights[row]), lanes(filter.uncertainty[row]), filter.shares[row]
        for k in range(len(weights)):
            target = OWN_SHARE * squared(weights[k]) + (1 - OWN_SHARE) * share * whole[k]
            grown = uncertainty[k] + change * (target - uncertainty[k])
            uncertainty[k] = min(max(grown, share * least[k]), ceiling)


@kernel
def forget_unheard(weights: Spectra, trust: Reals, blocks: int, keep: Reals) -> None:
    """Let weights fade in bins that the far end does not reach, or they would wander off over the hours."""
    for k in range(len(keep)):
        keep[k] = f32(1) - f32(blocks) * UNHEARD_LEAK / (f32(1) + trust[k] / UNHEARD_TRUST)
    for row in range(len(weights)):
        partition = lanes(weights[row])
        for k in range(len(partition)):
            partition[k] *= lanes(keep)[k]
