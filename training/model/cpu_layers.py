"""The layers that all bands share, on tensors of (steps, streams, channels, BANDS).

torch's own operations on so few channels would take most of the training's time, so each layer has numba kernels.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from aec.canceller.common.dsp import Reals, f32
from aec.canceller.suppress.band_layers import LINEAR, Mix, follow, mix, with_neighbours
from aec.canceller.suppress.bands import BANDS
from aec.kernels.jit import entry, kernel
from aec.kernels.lanes import aligned_zeros, total, wide_lanes, zero
from aec.kernels.memory import copy

GROUP = 12  # frames whose share of the weights' gradient is summed at once, in the cache


class MixLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weights: Tensor, bias: Tensor, slope: float) -> Tensor:
        out, layer = rows.new_empty(*rows.shape[:2], *bias.shape), Mix(weights.detach().numpy(), bias.detach().numpy())
        ctx.arrays = layer, _frames(rows), slope, _frames(out)
        _mix_frames(*ctx.arrays, _rows(weights.shape[1]))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        """The gradient passes back through a layer of the same kind, transposed and with the neighbours swapped."""
        layer, rows, slope, out = ctx.arrays
        (outputs, inputs), channels, passes_on = layer.weights.shape, rows.shape[1], ctx.needs_input_grad[0]
        parts = layer.weights.reshape(outputs, -1, channels)[:, [0, 2, 1][: inputs // channels]]
        back = Mix(parts.transpose(2, 1, 0).reshape(channels, -1)[: channels * passes_on].copy(), _rows(channels))
        d_layer = Mix(np.zeros((outputs, inputs + -inputs % 4), np.float32), _rows(outputs))
        d_rows = gradient.new_empty(*gradient.shape[:2], channels, BANDS)
        scratch = _rows(GROUP, d_layer.weights.shape[1]), _rows(GROUP, outputs), _rows(back.weights.shape[1])
        _mix_backward(back, rows, slope, out, _frames(gradient), _frames(d_rows), d_layer, *scratch)
        d_weights, d_bias = torch.from_numpy(d_layer.weights[:, :inputs]), torch.from_numpy(d_layer.bias)
        return d_rows if passes_on else None, d_weights, d_bias, None


class FollowLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, memory: Tensor) -> Tensor:
        memories = memory.new_empty(1 + len(inputs), *memory.shape)
        memories[0] = memory
        ctx.arrays = _frames(inputs), _frames(memories)
        _follow_frames(*ctx.arrays)
        return memories[1:]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        d_inputs = gradient.new_empty(*gradient.shape[:2], *ctx.arrays[0].shape[1:])
        _follow_backward(*ctx.arrays, _frames(gradient), _frames(d_inputs), _rows(*gradient.shape[1:3]))
        return d_inputs, None


def _frames(tensor: Tensor) -> Reals:
    return tensor.detach().contiguous().flatten(0, 1).numpy()


def _rows(*shape: int) -> Reals:
    return aligned_zeros((*shape, BANDS), np.float32)


@kernel
def _spread(rows: Reals, out: Reals) -> None:
    if len(out) >= 3 * len(rows):
        with_neighbours(rows, out)
    else:
        for row in range(len(rows)):
            copy(rows[row], out[row])


@entry
def _mix_frames(layer: Mix, rows: Reals, slope: float, out: Reals, wide: Reals) -> None:
    for frame in range(len(rows)):
        _spread(rows[frame], wide)
        mix(layer, wide, slope, out[frame])


@entry
def _mix_backward(
    back: Mix,
    rows: Reals,
    slope: float,
    out: Reals,
    gradient: Reals,
    d_rows: Reals,
    d_layer: Mix,
    wide: Reals,
    passed: Reals,
    d_wide: Reals,
) -> None:
    for frame in range(len(rows)):
        slot = frame % GROUP
        for row in range(out.shape[1]):
            given, result, kept, d_bias = gradient[frame, row], out[frame, row], passed[slot, row], d_layer.bias[row]
            for band in range(BANDS):
                kept[band] = given[band] * (f32(1) if result[band] > 0 else slope)
                d_bias[band] += kept[band]
        _spread(rows[frame], wide[slot])
        _spread(passed[slot], d_wide)
        mix(back, d_wide, LINEAR, d_rows[frame])
        if slot == GROUP - 1 or frame == len(rows) - 1:
            _add_products(passed[: slot + 1], wide, d_layer.weights)


@kernel
def _add_products(first: Reals, second: Reals, sums: Reals) -> None:
    """Of each row of the first with each of the second, over all frames and bands; two by four at a time."""
    for row in range(0, len(sums), 2):
        for column in range(0, sums.shape[1], 4):
            a = b = c = d = e = f = g = h = zero(wide_lanes(first[0, 0]))
            for frame in range(len(first)):
                left, right = first[frame, row:], second[frame, column:]
                for bands in range(len(wide_lanes(left[0]))):
                    p, q = wide_lanes(left[0])[bands], wide_lanes(left[1])[bands]
                    w, x = wide_lanes(right[0])[bands], wide_lanes(right[1])[bands]
                    y, z = wide_lanes(right[2])[bands], wide_lanes(right[3])[bands]
                    a, b, c, d = a + p * w, b + p * x, c + p * y, d + p * z
                    e, f, g, h = e + q * w, f + q * x, g + q * y, h + q * z
            for index, value in enumerate(
                (total(a), total(b), total(c), total(d), total(e), total(f), total(g), total(h))
            ):
                sums[row + index // 4, column + index % 4] += value


@entry
def _follow_frames(inputs: Reals, memories: Reals) -> None:
    streams = len(memories) - len(inputs)
    for frame in range(len(inputs)):
        follow(inputs[frame], memories[frame], memories[frame + streams])


@entry
def _follow_backward(inputs: Reals, memories: Reals, gradient: Reals, d_inputs: Reals, carried: Reals) -> None:
    channels = memories.shape[1]
    for frame in range(len(inputs) - 1, -1, -1):
        for row in range(channels):
            gates, targets = wide_lanes(inputs[frame, row]), wide_lanes(inputs[frame, channels + row])
            d_gates, d_targets = wide_lanes(d_inputs[frame, row]), wide_lanes(d_inputs[frame, channels + row])
            old, given = wide_lanes(memories[frame, row]), wide_lanes(gradient[frame, row])
            later = wide_lanes(carried[frame % len(carried), row])
            for bands in range(len(old)):
                shrink, whole = f32(1) / (f32(1) + abs(gates[bands])), later[bands] + given[bands]
                root = f32(0.5) + f32(0.5) * gates[bands] * shrink
                d_gates[bands] = whole * (targets[bands] - old[bands]) * root * shrink * shrink
                d_targets[bands] = whole * root * root
                later[bands] = whole - whole * root * root
