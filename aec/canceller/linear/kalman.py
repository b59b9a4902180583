"""A partitioned-block frequency-domain adaptive filter, overlap-save, with a Kalman step.

Per bin, with X the far end's spectra, E the error, Ψ its power and G each weight's uncertainty:

    μ = G / (Σ G|X|² + 2Ψ)
    W += μ X* E
    G = (1 - μ|X|²/2) G + change · (g Σ|W|² + |W|²) / 2

It is the papers' update h += G x e / (xᵀGx + δ). Double talk raises Ψ and so slows it, with no
detector. The gain rule's shares g decide in which partitions uncertainty starts and regrows.
"""

import math
from typing import NamedTuple

from aec.canceller.align.delay_line import DelayLine, slot
from aec.canceller.dsp import (
    TINY,
    Reals,
    Scalars,
    Spectra,
    clear,
    copy,
    dot,
    f32,
    fft,
    ifft,
    power,
    reals,
    scalars,
    scaled,
    spectra,
)
from aec.canceller.framing import Framing
from aec.canceller.linear.shares import share_out
from aec.jit import kernel


class Filter(NamedTuple):
    weights: Spectra  # (channels · partitions, bins)
    uncertainty: Reals  # the same shape
    norms: Reals  # of each partition
    shares: Reals
    path_power: Reals  # Σ|W|² in each bin
    echo: Reals  # the estimate of the last block
    error: Spectra
    error_power: Reals
    expected: Reals  # Σ G|X|²: twice the echo that the filter expects to have missed
    step: Reals
    spectrum: Spectra  # scratch
    window: Reals  # scratch
    tune: Reals
    now: Scalars


def new_filter(framing: Framing, rule: int, tune) -> Filter:
    rows, bins = framing.channels * framing.partitions, framing.bins
    return Filter(
        weights=spectra(rows, bins),
        uncertainty=reals(rows, bins),
        norms=reals(rows),
        shares=reals(rows) + 1 / rows,
        path_power=reals(bins),
        echo=reals(framing.block),
        error=spectra(bins),
        error_power=reals(bins),
        expected=reals(bins),
        step=reals(bins),
        spectrum=spectra(bins),
        window=reals(2 * framing.block),
        tune=tune,
        now=scalars(rule=rule, partitions=framing.partitions, turn=0, error_energy=0.0),
    )


@kernel
def predict(filter: Filter, line: DelayLine, mic: Reals) -> None:
    """Estimate the echo in one block of the mic, and take the error's spectrum."""
    estimate, expected, window, block = filter.spectrum, filter.expected, filter.window, len(mic)
    clear(estimate)
    clear(expected)
    for row in range(len(filter.weights)):
        channel, partition = divmod(row, filter.now.partitions)
        weights, far = filter.weights[row], line.spectra[channel, slot(line, partition)]
        uncertainty, far_power = filter.uncertainty[row], line.powers[channel, slot(line, partition)]
        for k in range(len(estimate)):
            estimate[k] += weights[k] * far[k]
            expected[k] += uncertainty[k] * far_power[k]
    ifft(estimate, window)
    copy(window[block:], filter.echo)
    error = window[block:]
    for i in range(block):
        error[i] = mic[i] - error[i]
    clear(window[:block])
    fft(window, filter.error)
    filter.now.error_energy = dot(error, error)
    for k in range(len(estimate)):
        filter.error_power[k] += filter.tune[1] * (power(filter.error[k]) - filter.error_power[k])


@kernel
def adapt(filter: Filter, line: DelayLine) -> None:
    step, correction = filter.step, filter.spectrum
    for k in range(len(step)):
        step[k] = f32(1) / (filter.expected[k] + filter.tune[2] * filter.error_power[k] + TINY)
        correction[k] = scaled(filter.error[k], step[k])
    learned = filter.tune[3]
    for row in range(len(filter.weights)):
        channel, partition = divmod(row, filter.now.partitions)
        weights, far = filter.weights[row], line.spectra[channel, slot(line, partition)]
        uncertainty, far_power = filter.uncertainty[row], line.powers[channel, slot(line, partition)]
        for k in range(len(step)):
            weights[k] += scaled(far[k].conjugate() * correction[k], uncertainty[k])
            uncertainty[k] *= f32(1) - learned * uncertainty[k] * step[k] * far_power[k]
    for _ in range(int(filter.tune[4])):
        filter.now.turn = (filter.now.turn + 1) % len(filter.weights)
        _constrain(filter.weights[filter.now.turn], filter.window)
    for _ in range(int(filter.tune[7])):
        best = 0
        for row in range(len(filter.weights)):
            if filter.norms[row] > filter.norms[best]:
                best = row
        _constrain(filter.weights[best], filter.window)


@kernel
def regrow(filter: Filter, blocks: int, floor: Reals, ceiling: float) -> None:
    """Add the uncertainty that `blocks` of time bring; each bin's total stays between `floor` and `ceiling`."""
    _measure(filter)
    share_out(filter.now.rule, filter.norms, filter.shares, filter.tune[6])
    change, path_power, own = f32(blocks) * filter.tune[0], filter.path_power, filter.tune[5]
    keep = f32(1) - change * filter.tune[8]
    for row in range(len(filter.weights)):
        weights, uncertainty, share = filter.weights[row], filter.uncertainty[row], filter.shares[row]
        for k in range(len(weights)):
            grown = keep * uncertainty[k] + change * ((f32(1) - own) * share * path_power[k] + own * power(weights[k]))
            uncertainty[k] = min(max(grown, share * floor[k]), f32(ceiling))


@kernel
def _measure(filter: Filter) -> None:
    path_power = filter.path_power
    clear(path_power)
    for row in range(len(filter.weights)):
        weights, total = filter.weights[row], f32(0)
        for k in range(len(weights)):
            path_power[k] += power(weights[k])
            total += power(weights[k])
        filter.norms[row] = math.sqrt(total)


@kernel
def _constrain(weights: Spectra, window: Reals) -> None:
    """Drop the half of a partition's response that would wrap around. Partitions take turns, to save FFTs."""
    ifft(weights, window)
    clear(window[len(window) // 2 :])
    fft(window, weights)


@kernel
def to_response(weights: Spectra, window: Reals, response: Reals) -> None:
    """Write the weights as taps, of shape (channels, partitions · block)."""
    block = len(window) // 2
    for row in range(len(weights)):
        channel, partition = divmod(row, response.shape[1] // block)
        ifft(weights[row], window)
        copy(window, response[channel][partition * block : (partition + 1) * block])


@kernel
def from_response(response: Reals, first_tap: int, window: Reals, weights: Spectra) -> None:
    """Set the weights to the taps from `first_tap` on; taps beyond either end are zero."""
    block, taps = len(window) // 2, response.shape[1]
    clear(window)
    for row in range(len(weights)):
        channel, partition = divmod(row, taps // block)
        for i in range(block):
            tap = first_tap + partition * block + i
            window[i] = response[channel, tap] if 0 <= tap < taps else 0
        fft(window, weights[row])


@kernel
def copy_rows(source: Spectra, target: Spectra) -> None:
    for row in range(len(target)):
        copy(source[row], target[row])
