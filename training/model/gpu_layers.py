"""The layers of cpu_layers.py, as Triton kernels."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from aec.canceller.suppress import bands

BANDS = tl.constexpr(bands.BANDS)
GROUP = tl.constexpr(16)  # frames for each program


class MixLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weights: Tensor, bias: Tensor, slope: float) -> Tensor:
        rows, ctx.slope = rows.contiguous(), float(slope)
        ctx.save_for_backward(rows, weights, out := _mixed(rows, weights, bias, ctx.slope))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weights, out = ctx.saved_tensors
        (groups,), frames, sizes = _layout(rows, weights)
        passed, d_rows = torch.empty_like(out), None
        d_weights, d_bias = (out.new_empty(groups, *shape) for shape in (weights.shape, out.shape[2:]))
        _mix_backward[(groups,)](rows, out, gradient.contiguous(), passed, d_weights, d_bias, ctx.slope, frames, *sizes)
        if ctx.needs_input_grad[0]:
            own, *neighbours = (part.T for part in weights.split(rows.shape[2], dim=1))
            d_rows = _mixed(passed, torch.cat([own, *neighbours[::-1]], dim=1), torch.zeros_like(rows[0, 0]), 1.0)
        return d_rows, d_weights.sum(dim=0), d_bias.sum(dim=0), None


class FollowLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, memory: Tensor) -> Tensor:
        memories = memory.new_empty(1 + len(inputs), *memory.shape)
        memories[0] = memory
        _follow[memory.shape[:2]](inputs, memories, len(inputs), num_warps=1)
        ctx.save_for_backward(inputs, memories)
        return memories[1:]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        inputs, memories = ctx.saved_tensors
        gradient, d_inputs = gradient.contiguous(), torch.empty_like(inputs)
        _follow_backward[memories.shape[1:3]](inputs, memories, gradient, d_inputs, len(inputs), num_warps=1)
        return d_inputs, None


def _mixed(rows: Tensor, weights: Tensor, bias: Tensor, slope: float) -> Tensor:
    (grid, frames, sizes), out = _layout(rows, weights), rows.new_empty(*rows.shape[:2], *bias.shape)
    _mix[grid](rows, weights.contiguous(), bias.contiguous(), out, slope, frames, *sizes)
    return out


def _layout(rows: Tensor, weights: Tensor) -> tuple[tuple[int], int, tuple[int, ...]]:
    """The programs, the frames, and the sizes: of a frame, of the weights, and of the tile that holds those."""
    frames, tile = rows.shape[0] * rows.shape[1], (max(16, triton.next_power_of_2(size)) for size in weights.shape)
    return (triton.cdiv(frames, GROUP.value),), frames, (rows.shape[2], *weights.shape, *tile)


@triton.jit
def _spread(
    rows: tl.tensor,
    frame: tl.tensor,
    there: tl.tensor,
    channels: tl.constexpr,
    inputs: tl.constexpr,
    wide: tl.constexpr,
) -> tl.tensor:
    """A frame's rows, and then any that the weights take of the band below and of the band above."""
    row, band = tl.arange(0, wide)[:, None], tl.arange(0, BANDS)[None, :]
    if inputs > channels:
        band += (row >= 2 * channels).to(tl.int32) * 2 - (row >= channels).to(tl.int32)
        there &= (band >= 0) & (band < BANDS)
    return tl.load(rows + (frame * channels + row % channels) * BANDS + band, there & (row < inputs), 0.0)


@triton.jit
def _mix(
    rows: tl.tensor, weights: tl.tensor, bias: tl.tensor, out: tl.tensor, slope: tl.float32, frames: tl.int32,
    channels: tl.constexpr, outputs: tl.constexpr, inputs: tl.constexpr, high: tl.constexpr, wide: tl.constexpr,
) -> None:  # fmt: skip
    row, column = tl.arange(0, high)[:, None], tl.arange(0, wide)[None, :]
    cell = row * BANDS + tl.arange(0, BANDS)[None, :]
    matrix = tl.load(weights + row * inputs + column, (row < outputs) & (column < inputs), 0.0)
    offset = tl.load(bias + cell, row < outputs, 0.0)
    for index in range(GROUP):
        frame = tl.program_id(0) * GROUP + index
        mixed = tl.dot(matrix, _spread(rows, frame, frame < frames, channels, inputs, wide), offset)
        tl.store(
            out + frame * outputs * BANDS + cell, tl.maximum(mixed, slope * mixed), (row < outputs) & (frame < frames)
        )


@triton.jit
def _mix_backward(
    rows: tl.tensor, out: tl.tensor, gradient: tl.tensor, passed: tl.tensor,
    d_weights: tl.tensor, d_bias: tl.tensor, slope: tl.float32, frames: tl.int32,
    channels: tl.constexpr, outputs: tl.constexpr, inputs: tl.constexpr, high: tl.constexpr, wide: tl.constexpr,
) -> None:  # fmt: skip
    group, row, column = tl.program_id(0), tl.arange(0, high)[:, None], tl.arange(0, wide)[None, :]
    cell = row * BANDS + tl.arange(0, BANDS)[None, :]
    products, sums = tl.zeros((high, wide), tl.float32), tl.zeros((high, BANDS), tl.float32)
    for index in range(GROUP):
        frame = group * GROUP + index
        place, there = frame * outputs * BANDS + cell, (row < outputs) & (frame < frames)
        kept = tl.load(gradient + place, there, 0.0) * tl.where(tl.load(out + place, there, 0.0) > 0, 1.0, slope)
        tl.store(passed + place, kept, there)
        products = tl.dot(kept, tl.trans(_spread(rows, frame, frame < frames, channels, inputs, wide)), products)
        sums += kept
    tl.store(d_weights + (group * outputs + row) * inputs + column, products, (row < outputs) & (column < inputs))
    tl.store(d_bias + group * outputs * BANDS + cell, sums, row < outputs)


@triton.jit
def _places() -> tuple:
    """Of one stream's one channel at the first step: its memory, its gate and its target; and the length of a step."""
    stream, size = tl.program_id(0), tl.num_programs(1) * BANDS
    own = stream * size + tl.program_id(1) * BANDS + tl.arange(0, BANDS)
    return own, own + stream * size, own + (stream + 1) * size, tl.num_programs(0) * size


@triton.jit
def _follow(inputs: tl.tensor, memories: tl.tensor, steps: tl.constexpr) -> None:
    own, gates, targets, length = _places()
    memory = tl.load(memories + own)
    for step in tl.range(steps, num_stages=4):
        gate, target = tl.load(inputs + 2 * step * length + gates), tl.load(inputs + 2 * step * length + targets)
        root = 0.5 + 0.5 * gate / (1 + tl.abs(gate))
        memory += root * root * (target - memory)
        tl.store(memories + (step + 1) * length + own, memory)


@triton.jit
def _follow_backward(
    inputs: tl.tensor, memories: tl.tensor, gradient: tl.tensor, d_inputs: tl.tensor, steps: tl.constexpr
) -> None:
    own, gates, targets, length = _places()
    later = tl.zeros((BANDS,), tl.float32)
    for back in tl.range(steps, num_stages=4):
        start = (steps - 1 - back) * length
        gate, target = tl.load(inputs + 2 * start + gates), tl.load(inputs + 2 * start + targets)
        shrink, whole = 1 / (1 + tl.abs(gate)), later + tl.load(gradient + start + own)
        root, way = 0.5 + 0.5 * gate * shrink, target - tl.load(memories + start + own)
        tl.store(d_inputs + 2 * start + gates, whole * way * root * shrink * shrink)
        tl.store(d_inputs + 2 * start + targets, whole * root * root)
        later = whole - whole * root * root
