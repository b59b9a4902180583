"""The layers that all bands share. They work on channels, each of which is a row of BANDS."""

from typing import NamedTuple

from aec.canceller.common.dsp import Reals, f32
from aec.canceller.suppress.bands import BANDS
from aec.kernels.jit import kernel
from aec.kernels.lanes import wide_lanes

LINEAR, RECTIFIED = f32(1), f32(0.1)  # the slope of an output under zero


class Mix(NamedTuple):
    weights: Reals  # (an even number of outputs, inputs)
    bias: Reals  # (outputs, BANDS)


@kernel
def mix(layer: Mix, rows: Reals, slope: float, out: Reals) -> None:
    """Two outputs and two vectors of bands at a time, whose four sums fill the processor's registers."""
    for row in range(0, len(layer.weights), 2):
        first, second = layer.weights[row], layer.weights[row + 1]
        first_bias, second_bias = wide_lanes(layer.bias[row]), wide_lanes(layer.bias[row + 1])
        first_out, second_out = wide_lanes(out[row]), wide_lanes(out[row + 1])
        for low in range(0, len(first_bias), 2):
            high = low + 1
            a, b, c, d = first_bias[low], first_bias[high], second_bias[low], second_bias[high]
            for channel in range(len(first)):
                bands = wide_lanes(rows[channel])
                a, b = a + first[channel] * bands[low], b + first[channel] * bands[high]
                c, d = c + second[channel] * bands[low], d + second[channel] * bands[high]
            first_out[low], first_out[high] = max(a, slope * a), max(b, slope * b)
            second_out[low], second_out[high] = max(c, slope * c), max(d, slope * d)


@kernel
def with_neighbours(rows: Reals, out: Reals) -> None:
    """Fill `out` with the rows, then with them as the band below has them, and then as the band above has."""
    count = len(rows)
    for row in range(count):
        source, own, below, above = rows[row], out[row], out[count + row], out[2 * count + row]
        for band in range(BANDS):
            own[band] = source[band]
        for band in range(BANDS - 1):
            below[band + 1] = source[band]
        for band in range(BANDS - 1):
            above[band] = source[band + 1]
        below[0] = above[BANDS - 1] = 0


@kernel
def follow(inputs: Reals, memory: Reals, out: Reals) -> None:
    """The first half of the `inputs` says how far the `memory` moves toward the second half."""
    for row in range(len(memory)):
        gates, targets, old, new = (
            wide_lanes(inputs[row]),
            wide_lanes(inputs[len(memory) + row]),
            wide_lanes(memory[row]),
            wide_lanes(out[row]),
        )
        for bands in range(len(old)):
            root = f32(0.5) + f32(0.5) * gates[bands] / (f32(1) + abs(gates[bands]))
            new[bands] = old[bands] + root * root * (targets[bands] - old[bands])
