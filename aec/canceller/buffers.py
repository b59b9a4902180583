"""Cuts a stream of any block lengths into the canceller's own blocks, and hands the finished ones back."""

from typing import NamedTuple

import numpy as np

from aec.canceller.common.bursts import BurstGuard, clip_burst
from aec.canceller.common.dsp import Reals, reals
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import History, append, new_history
from aec.canceller.common.record import Record
from aec.canceller.delay import match
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

MID_SIDE = np.float32(0.5**0.5) * np.array([[1, 1], [1, -1]], np.float32)  # from left and right, and back again


class BufferScalars(Record):
    column: int  # of the mic, that these buffers serve
    filled: int = 0  # samples of the next block


class Buffers(NamedTuple):
    far_block: Reals  # (channels, block)
    mic_block: Reals  # (1, block + lookahead): new samples enter behind the lookahead
    out_block: Reals
    far_guard: BurstGuard
    mic_guard: BurstGuard
    far: History
    mic: History
    scalars: BufferScalars


def new_buffers(framing: Framing, column: int) -> Buffers:
    rate, block = framing.rate, framing.block
    return Buffers(
        far_block=reals(framing.channels, block),
        mic_block=reals(1, block + framing.lookahead),
        out_block=reals(block),
        far_guard=BurstGuard(),
        mic_guard=BurstGuard(),
        far=new_history(rate, framing.channels, block, framing.lags + framing.most_partitions + match.SPAN + 2),
        mic=new_history(rate, 1, block, match.WINDOW),
        scalars=BufferScalars(column=column),
    )


@kernel
def exchange(buffers: Buffers, mic: Reals, far: Reals, out: Reals, position: int) -> int:
    """Swap new samples, from `position` on, for those of the last finished block. Return the position after them."""
    own, block = buffers.scalars, len(buffers.out_block)
    start, lookahead = own.filled, buffers.mic_block.shape[1] - block
    count = min(block - start, len(mic) - position)
    if start == 0:
        copy(buffers.mic_block[0][block:], buffers.mic_block[0][:lookahead])
    _copy_column(mic[position : position + count, own.column], buffers.mic_block[0][lookahead + start :])
    for channel in range(far.shape[1]):
        _copy_column(far[position : position + count, channel], buffers.far_block[channel][start:])
    _copy_column(buffers.out_block[start : start + count], out[position:, own.column])
    own.filled += count
    return position + count


@kernel
def finished_span(buffers: Buffers, out: Reals, start: int, end: int) -> tuple[int, int]:
    """Where in `out` the blocks lie that were finished while `out[start:end]` was filled.

    The last one reaches past `end`, so its rest is copied there. Playing it now saves up to a block of delay.
    """
    block, filled = len(buffers.out_block), buffers.scalars.filled
    _copy_column(buffers.out_block[filled:], out[end:, buffers.scalars.column])
    blocks, last = (end - start - filled + block - 1) // block, end + block - filled
    return last - blocks * block, last


@kernel
def take_block(buffers: Buffers) -> bool:
    """Whether a block is full. If so, it has been added to the histories."""
    block = len(buffers.out_block)
    if buffers.scalars.filled < block:
        return False
    buffers.scalars.filled = 0
    clip_burst(buffers.far_guard, buffers.far_block.reshape(-1), block)
    clip_burst(buffers.mic_guard, buffers.mic_block[0][-block:], block)
    if len(buffers.far_block) == 2:
        _to_mid_side(buffers.far_block)
    append(buffers.far, buffers.far_block, block)
    append(buffers.mic, buffers.mic_block, block)
    return True


@kernel
def _to_mid_side(pair: Reals) -> None:
    """A call plays the same on both loudspeakers. Its side is then silent, and the filters skip it."""
    first, second, scale = pair[0], pair[1], MID_SIDE[0, 0]
    for i in range(len(first)):
        first[i], second[i] = scale * (first[i] + second[i]), scale * (first[i] - second[i])


@kernel
def _copy_column(source: Reals, target: Reals) -> None:
    for i in range(len(source)):
        target[i] = source[i]
