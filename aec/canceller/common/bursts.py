"""Clips a burst far past full scale, as a converter would. A decoder's glitch would else linger in every average.

Some programs keep their floats on the 16-bit scale, and a quiet opening of theirs lies within full scale too. But a
glitch is short and random, and has its full size at once. So a signal is clipped only after it has kept within full
scale, for a second at most, and never again once it has been smooth or has swelled far past full scale.
"""

from aec.canceller.common.dsp import Reals, clamp, f32
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in
from aec.kernels.jit import kernel

FAR_PAST = f32(8)  # times full scale; a mix that is merely too hot stays under it
WITHIN_BLOCKS = blocks_in(0.25)
LONGEST_BURST_BLOCKS = blocks_in(1.0)
ONSET_BLOCKS = 2  # the first may hold only a few samples of the burst
SWELL = 3.0  # times the onset's peak, which random samples of one level do not reach
STEPS = 64  # in a block, so that samples are compared about 1/8000 s apart at every rate


class BurstGuard(Record):
    within_blocks: int = 0  # in a row, of sound within full scale
    clippable_blocks: int = 0
    burst_blocks: int = 0  # in a row, far past full scale,
    smooth_blocks: int = 0  # and smooth too
    onset_peak: float = 0.0
    is_sound: bool = False  # whether what lies far past full scale has shown that it is no glitch


@kernel
def clip_burst(guard: BurstGuard, samples: Reals, block: int) -> None:
    """`samples` holds one block of each channel."""
    sounds = full = far_past = False
    for i in range(len(samples)):
        size = abs(samples[i])
        sounds, full, far_past = sounds | (size > 0), full | (size >= 1), far_past | (size > FAR_PAST)
    guard.within_blocks = 0 if full else guard.within_blocks + sounds
    if guard.within_blocks >= WITHIN_BLOCKS:
        guard.clippable_blocks = LONGEST_BURST_BLOCKS
    if not far_past:
        guard.burst_blocks, guard.smooth_blocks, guard.onset_peak = 0, 0, 0.0
    elif not guard.is_sound:
        _judge(guard, samples, block // STEPS)
        if guard.clippable_blocks and not guard.is_sound:
            guard.clippable_blocks -= 1
            for i in range(len(samples)):
                samples[i] = clamp(samples[i], f32(-1), f32(1))


@kernel
def _judge(guard: BurstGuard, samples: Reals, step: int) -> None:
    """Samples are smooth if those that lie `step` apart differ by less than they vary, as a vowel's do."""
    peak = total = power = change = 0.0
    for i in range(step, len(samples)):
        offset, difference = samples[i] - samples[0], samples[i] - samples[i - step]
        total, power, change = total + offset, power + offset * offset, change + difference * difference
        peak = max(peak, abs(samples[i]))
    guard.smooth_blocks = guard.smooth_blocks + 1 if change < power - total * total / len(samples) else 0
    guard.burst_blocks += 1
    if guard.burst_blocks <= ONSET_BLOCKS:
        guard.onset_peak = max(guard.onset_peak, peak)
    guard.is_sound = guard.smooth_blocks > ONSET_BLOCKS or peak > SWELL * guard.onset_peak
