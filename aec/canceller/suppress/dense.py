"""A fully connected layer in integers: twice as fast as in floats, and small enough for the processor's cache."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aec.canceller.common.dsp import TINY, Reals, dot, f32
from aec.kernels.integers import TILE, tile_product
from aec.kernels.jit import kernel

CODE_NORM = 32_000  # the length of the inputs as a vector; so each fits 16 bits, and any sum of products 32


class Dense(NamedTuple):
    weights: NDArray[np.int8]  # tiled
    scales: Reals  # of each output
    bias: Reals


@kernel
def apply(layer: Dense, inputs: Reals, codes: NDArray[np.int16], out: Reals) -> None:
    """`codes` is scratch."""
    step = f32(math.sqrt(dot(inputs, inputs)) / CODE_NORM) + TINY
    for i in range(len(inputs)):
        codes[i] = np.int32(inputs[i] / step)
    for tile in range(len(layer.weights)):
        tile_product(layer.weights[tile], codes, out[tile * TILE :])
    for row in range(len(out)):
        out[row] = out[row] * step * layer.scales[row] + layer.bias[row]
