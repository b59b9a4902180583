"""A learned model, from features to one gain a band and the odds of a local voice. Echo and noise have one each.

An LSTM over all bands follows the call and gives each band a few numbers of context. A tiny layer,
the same for every band, then weighs that context against the band's own features.
"""

import functools
from importlib import resources
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aec.canceller.common.dsp import Reals, clamp, dot, f32, reals
from aec.canceller.suppress import dense
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.dense import Dense
from aec.kernels.integers import TILE, tiled
from aec.kernels.jit import kernel
from aec.kernels.lanes import wide_lanes
from aec.kernels.memory import copy

LARGEST_CELL = f32(2000)  # as far as one can get in a training call; in a long call some would grow without end


class Weights(NamedTuple):
    embed: Dense
    gates: Dense  # input, forget, candidate and output, from the embedding and the last hidden state
    context: Dense  # rows of BANDS; the first adds straight to the gains' logits
    local: Reals  # (units, rows of features + rows of context)
    local_bias: Reals  # (units, BANDS)
    local_out: Reals  # (units,)
    voice: Reals  # from the hidden state, and a bias


class Network(NamedTuple):
    weights: Weights
    joined: Reals  # the embedding, then the hidden state
    cells: Reals
    gates: Reals
    context: Reals
    codes: NDArray[np.int16]  # scratch
    gains: Reals


@functools.cache
def load_weights(name: str) -> Weights:
    with (resources.files(__package__) / f"{name}.npz").open("rb") as file, np.load(file) as arrays:
        embed, gates, context = (
            Dense(tiled(arrays[f"{layer}_weights"]), arrays[f"{layer}_scales"], arrays[f"{layer}_bias"])
            for layer in Weights._fields[:3]
        )
        return Weights(embed, gates, context, *(arrays[field] for field in Weights._fields[3:]))


def new_network(weights: Weights, features: int) -> Network:
    embedding, gates, context = (len(layer.bias) for layer in weights[:3])
    size, (units, rows) = gates // 4, weights.local.shape
    expected = [
        (embedding // TILE, features // 2),
        (gates // TILE, (embedding + size) // 2),
        (context // TILE, size // 2),
    ]
    fits = [layer.weights.shape[:2] for layer in weights[:3]] == expected and rows == (features + context) // BANDS
    if not fits or [array.shape for array in weights[4:]] != [(units, BANDS), (units,), (size + 1,)]:
        raise ValueError(f"these weights are not those of a network with {features} features")
    return Network(
        weights=weights,
        joined=reals(embedding + size),
        cells=reals(size),
        gates=reals(gates),
        context=reals(context),
        codes=np.zeros(max(features, embedding + size), np.int16),
        gains=reals(BANDS),
    )


@kernel
def infer(network: Network, features: Reals) -> float:
    """Advance by one block, set the gains, and return how likely it is that someone talks."""
    weights, size = network.weights, len(network.cells)
    embedding, hidden = network.joined[:-size], network.joined[-size:]
    dense.apply(weights.embed, features, network.codes, embedding)
    for i in range(len(embedding)):
        embedding[i] = max(embedding[i], f32(0))
    dense.apply(weights.gates, network.joined, network.codes, network.gates)
    _lstm(network.gates, network.cells, hidden)
    dense.apply(weights.context, hidden, network.codes, network.context)

    _weigh_bands(weights, features, network.context, network.gains)
    for band in range(BANDS):
        network.gains[band] = _sigmoid(network.gains[band])
    return _sigmoid(dot(hidden, weights.voice) + weights.voice[-1])


@kernel
def _lstm(gates: Reals, cells: Reals, hidden: Reals) -> None:
    size = len(cells)
    enter, keep, candidate, leave = gates, gates[size:], gates[2 * size :], gates[3 * size :]
    for i in range(size):
        cell = _sigmoid(keep[i]) * cells[i] + _sigmoid(enter[i]) * _tanh(candidate[i])
        cells[i] = clamp(cell, -LARGEST_CELL, LARGEST_CELL)
        hidden[i] = _sigmoid(leave[i]) * _tanh(cells[i])


@kernel
def _weigh_bands(weights: Weights, features: Reals, context: Reals, logits: Reals) -> None:
    """The layer that all bands share."""
    own, given, out = wide_lanes(features), wide_lanes(context), wide_lanes(logits)
    own_rows = len(features) // BANDS
    copy(context, logits)
    for index in range(len(weights.local)):
        mix, bias = weights.local[index], wide_lanes(weights.local_bias[index])
        for bands in range(len(out)):
            unit = bias[bands]
            for row in range(own_rows):
                unit += mix[row] * own[row * len(out) + bands]
            for row in range(len(mix) - own_rows):
                unit += mix[own_rows + row] * given[row * len(out) + bands]
            out[bands] += weights.local_out[index] * max(unit, 0)


@kernel
def _tanh(x: float) -> float:
    """Lambert's continued fraction, cut to a ratio of polynomials: within 1e-4, and it vectorises."""
    x = clamp(x, f32(-4.97), f32(4.97))
    square = x * x
    above = f32(135135) + square * (f32(17325) + square * (f32(378) + square))
    below = f32(135135) + square * (f32(62370) + square * (f32(3150) + square * f32(28)))
    return x * above / below


@kernel
def _sigmoid(x: float) -> float:
    return f32(0.5) + f32(0.5) * _tanh(f32(0.5) * x)
