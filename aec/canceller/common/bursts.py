"""Clips a burst far past full scale, as a converter would. A decoder's glitch would else linger in every average.

Some programs keep their floats on the 16-bit scale. So a signal is clipped only once it has shown that it keeps
within full scale, and no longer once it has stayed far past it.
"""

from aec.canceller.common.dsp import Reals, clamp, f32
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in
from aec.kernels.jit import kernel

FAR_PAST = f32(8)  # times full scale; a mix that is merely too hot stays under it
WITHIN_BLOCKS = blocks_in(0.25)
LONGEST_BURST_BLOCKS = blocks_in(1.0)


class BurstGuard(Record):
    within_blocks: int = 0  # in a row, of sound within full scale
    clippable_blocks: int = 0


@kernel
def clip_burst(guard: BurstGuard, block: Reals) -> None:
    samples = block.reshape(-1)
    sounds = full = far_past = False
    for i in range(len(samples)):
        size = abs(samples[i])
        sounds, full, far_past = sounds | (size > 0), full | (size >= 1), far_past | (size > FAR_PAST)
    guard.within_blocks = 0 if full else guard.within_blocks + sounds
    if guard.within_blocks >= WITHIN_BLOCKS:
        guard.clippable_blocks = LONGEST_BURST_BLOCKS
    if far_past and guard.clippable_blocks:
        guard.clippable_blocks -= 1
        for i in range(len(samples)):
            samples[i] = clamp(samples[i], f32(-1), f32(1))
