"""The learned model: from features to each band's gains, and to the probability of a local voice.

Small layers that all bands share look at each band's own features, its past and its neighbours. An LSTM follows the
whole call from a summary of what they found, and gives each band some context, from which more such layers decide.
They may also say how a band's gain is to follow the sound until the next step.
"""

import functools
from importlib import resources
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aec.canceller.common.dsp import Reals, clamp, dot, f32, reals
from aec.canceller.suppress import dense
from aec.canceller.suppress.band_layers import LINEAR, RECTIFIED, Mix, follow, mix, with_neighbours
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.dense import Dense
from aec.kernels.integers import tiled
from aec.kernels.jit import inlined, kernel
from aec.kernels.memory import copy

CHANNELS, SUMMARY, CONTEXT = 16, 4, 4  # of each band
STRIDE = 2  # blocks for which one step's gains hold; frames are four blocks long, so little is missed between steps
LARGEST_CELL = f32(1000)  # as far as one can get in a training call; in a long call some would grow without end


class Stages(NamedTuple):
    gates: Mix  # the arrays of both have one more axis in front, for the stages
    neighbours: Mix


class Weights(NamedTuple):
    first: Mix
    encoder: Stages
    summary: Mix
    embed: Dense
    gates: Dense  # input, forget, candidate and output, from the embedding and the last hidden state
    context: Dense  # rows of BANDS; the first also adds straight to the gains' logits
    decoder: Stages
    last: Mix  # two rows for each term of the gains' logits: for keeping, and for removing
    voice: Reals  # from the hidden state, and a bias


class Memory(NamedTuple):
    encoder: Reals  # (stages, CHANNELS, BANDS)
    decoder: Reals
    cells: Reals
    hidden: Reals


class Network(NamedTuple):
    weights: Weights
    memory: Memory
    rows: Reals  # each band's channels, then its context
    wide: Reals  # this and the next four are scratch
    summary: Reals
    joined: Reals
    gates: Reals
    codes: NDArray[np.int16]
    terms: Reals  # each band's logit, and then the weight in it of each kind of change
    gains: Reals


@functools.cache
def load_weights(name: str) -> Weights:
    with (resources.files(__package__) / f"{name}.npz").open("rb") as file, np.load(file) as arrays:

        def shared(name: str) -> Mix:
            return Mix(arrays[f"{name}.weights"], reals(*arrays[f"{name}.bias"].shape) + arrays[f"{name}.bias"])

        def whole(name: str) -> Dense:
            return Dense(tiled(arrays[f"{name}.weights"]), arrays[f"{name}.scales"], arrays[f"{name}.bias"])

        encoder, decoder = (Stages(shared(f"{n}.gates"), shared(f"{n}.neighbours")) for n in ("encoder", "decoder"))
        first, summary, last = map(shared, ("first", "summary", "last"))
        embed, gates, context = map(whole, ("embed", "gates", "context"))
        return Weights(first, encoder, summary, embed, gates, context, decoder, last, arrays["voice"])


def new_network(weights: Weights, features: int) -> Network:
    size, inputs = len(weights.embed.bias), 2 * weights.embed.weights.shape[1]
    if weights.first.weights.shape[1] != features // BANDS or inputs - SUMMARY * BANDS > features:
        raise ValueError(f"these weights are not those of a network with {features} features")
    encoder, decoder = reals(2, len(weights.encoder.gates.bias), CHANNELS, BANDS)
    cells, hidden = reals(2, size)
    return Network(
        weights=weights,
        memory=Memory(encoder, decoder, cells, hidden),
        rows=reals(CHANNELS + CONTEXT, BANDS),
        wide=reals(4 * CHANNELS, BANDS),
        summary=reals(inputs),
        joined=reals(2 * size),
        gates=reals(4 * size),
        codes=np.zeros(max(inputs, 2 * size), np.int16),
        terms=reals(len(weights.last.bias) // 2, BANDS),
        gains=reals(BANDS),
    )


@kernel
def infer(network: Network, features: Reals) -> float:
    """Advance by one step, set the gains, and return how likely it is that someone talks."""
    weights, memory, rows, wide = network.weights, network.memory, network.rows, network.wide
    hidden = memory.hidden
    mix(weights.first, _as_rows(features), RECTIFIED, rows)
    _pass_stages(weights.encoder, rows, memory.encoder, wide)
    _follow_call(network, features, memory.cells, hidden)
    dense.apply(weights.context, hidden, network.codes, rows[CHANNELS:].reshape(CONTEXT * BANDS))
    _pass_stages(weights.decoder, rows, memory.decoder, wide)
    mix(weights.last, rows, RECTIFIED, wide)
    terms = network.terms
    for term in range(len(terms)):
        for band in range(BANDS):
            terms[term, band] = wide[2 * term, band] - wide[2 * term + 1, band]
    for band in range(BANDS):
        terms[0, band] += rows[CHANNELS, band]
        network.gains[band] = _sigmoid(terms[0, band])
    return _sigmoid(dot(hidden, weights.voice) + weights.voice[-1])


@kernel
def follow_changes(network: Network, changes: Reals) -> None:
    """Set the gains for the block after a step, from rows of BANDS that say how the sound has changed since."""
    terms, gains = network.terms, network.gains
    copy(terms[0], gains)
    for kind in range(len(changes)):
        for band in range(BANDS):
            gains[band] += terms[1 + kind, band] * changes[kind, band]
    for band in range(BANDS):
        gains[band] = _sigmoid(gains[band])


@inlined
def _follow_call(network: Network, features: Reals, cells: Reals, hidden: Reals) -> None:
    """The LSTM reads a summary of the bands' channels, and as many of the last features as its weights take."""
    weights, embedding = network.weights, network.joined[: len(hidden)]
    mix(weights.summary, network.rows, LINEAR, _as_rows(network.summary))
    whole = network.summary[SUMMARY * BANDS :]
    copy(features[-len(whole) :], whole)
    dense.apply(weights.embed, network.summary, network.codes, embedding)
    for i in range(len(embedding)):
        embedding[i] = max(embedding[i], f32(0))
    copy(hidden, network.joined[len(hidden) :])
    dense.apply(weights.gates, network.joined, network.codes, network.gates)
    _lstm(network.gates, cells, hidden)


@inlined
def _as_rows(values: Reals) -> Reals:
    return values[: len(values) // BANDS * BANDS].reshape(len(values) // BANDS, BANDS)


@kernel
def _pass_stages(stages: Stages, rows: Reals, memories: Reals, wide: Reals) -> None:
    """Each stage adds to a band's channels what its own and its neighbours' memories say."""
    gates, neighbours, found = stages.gates, stages.neighbours, wide[3 * CHANNELS :]
    for stage in range(len(memories)):
        mix(Mix(gates.weights[stage], gates.bias[stage]), rows, LINEAR, wide)
        follow(wide, memories[stage], memories[stage])
        with_neighbours(memories[stage], wide)
        mix(Mix(neighbours.weights[stage], neighbours.bias[stage]), wide, RECTIFIED, found)
        for row in range(CHANNELS):
            for band in range(BANDS):
                rows[row, band] += found[row, band]


@kernel
def _lstm(gates: Reals, cells: Reals, hidden: Reals) -> None:
    size = len(cells)
    enter, keep, candidate, leave = gates, gates[size:], gates[2 * size :], gates[3 * size :]
    for i in range(size):
        cell = _sigmoid(keep[i]) * cells[i] + _sigmoid(enter[i]) * _tanh(candidate[i])
        cells[i] = clamp(cell, -LARGEST_CELL, LARGEST_CELL)
        hidden[i] = _sigmoid(leave[i]) * _tanh(cells[i])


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
