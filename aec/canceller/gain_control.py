"""Automatic gain control: brings the local voice to a steady level.

The talker's level is the mean amplitude of their last few seconds of voice, so it stands still in pauses and wholly
forgets an earlier talker. Amplification is applied only while the voice sounds, so that the room's noise and the
residual echo between words stay as they were. A limiter that looks no further than the block keeps peaks in range.
"""

import math
from typing import NamedTuple

from aec.canceller.common.dsp import TINY, Reals, clamp, dot, f32, mean, reals
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in, smoothing
from aec.kernels.jit import kernel

TARGET = 10 ** (-25 / 20)  # the mean amplitude of blocks of voice; their power then averages about -23 dBFS
LEAST_DB, MOST_DB = -20.0, 30.0
CREST = 5.0  # a block this far over the talker's level is from a louder talker, and lowers the gain at once
QUIETER, QUIETER_BLOCKS = 0.3, blocks_in(0.6)  # a voice that stays so far under it for so long is learned afresh
CEILING = 10 ** (-1 / 20)
LEVEL_BLOCKS = blocks_in(2.5)
LEVEL_SMOOTHING = smoothing(0.3)
ATTACK, RELEASE = smoothing(0.012), smoothing(0.1)  # of the gain in decibels, as a word starts and ends
# How likely a voice must be: to open the gain in silence, to open it while someone talks, and to keep it open.
SURE, LIKELY, POSSIBLE = 0.9, 0.5, 0.2


class GainScalars(Record):
    on: bool
    sounds: bool = False
    blocks: int = 0  # of voice, so far
    quieter_blocks: int = 0
    voice_db: float = 0.0  # the gain that brings the voice to the target
    applied_db: float = 0.0


class GainControl(NamedTuple):
    amplitudes: Reals  # of the latest blocks of voice: a ring
    scalars: GainScalars


def new_gain_control(*, on: bool) -> GainControl:
    return GainControl(reals(LEVEL_BLOCKS), GainScalars(on=on))


@kernel
def control_gain(control: GainControl, voice: float, talking: bool, far_talking: bool, block: Reals) -> None:
    """Scale an output block in place.

    `voice` is the probability of a local voice, which rises with a word's first sound. `talking` is the slower and
    surer decision, and only that is believed where the sound may be echo.
    """
    own = control.scalars
    if not own.on and abs(own.applied_db) < 0.01:
        return
    needed = POSSIBLE if own.sounds else LIKELY if talking else SURE
    own.sounds = voice > needed and (talking or not far_talking)
    if own.sounds:
        _learn_level(control, block)
    wanted_db = (own.voice_db if own.sounds else min(own.voice_db, 0.0)) if own.on else 0.0
    next_db = own.applied_db + (ATTACK if wanted_db > own.applied_db else RELEASE) * (wanted_db - own.applied_db)
    own.applied_db = 20 * math.log10(_ramp(block, 10 ** (own.applied_db / 20), 10 ** (next_db / 20)))


@kernel
def _learn_level(control: GainControl, block: Reals) -> None:
    own = control.scalars
    amplitude = control.amplitudes[own.blocks % LEVEL_BLOCKS] = math.sqrt(dot(block, block) / len(block))
    own.blocks += 1
    level = mean(control.amplitudes) * LEVEL_BLOCKS / min(own.blocks, LEVEL_BLOCKS)
    own.quieter_blocks = own.quieter_blocks + 1 if amplitude < QUIETER * level else 0
    if own.quieter_blocks == QUIETER_BLOCKS:
        control.amplitudes[:], own.blocks = 0, 0
    own.voice_db += LEVEL_SMOOTHING * (_gain_db(level) - own.voice_db)
    own.voice_db = min(own.voice_db, _gain_db(amplitude / CREST))


@kernel
def _gain_db(level: float) -> float:
    return clamp(20 * math.log10(TARGET / (level + TINY)), LEAST_DB, MOST_DB)


@kernel
def _ramp(block: Reals, start: float, end: float) -> float:
    """Move the gain from `start` to `end`, or as much lower and sooner as the peaks need. Return where it ends."""
    slope = (end - start) / len(block)
    for i in range(len(block)):
        most = CEILING / (abs(block[i]) + TINY)
        slope, end = min(slope, (most - start) / (i + 1)), min(end, most)
    for i in range(len(block)):
        gain = start + slope * (i + 1)
        block[i] *= f32(max(gain, end) if slope < 0 else min(gain, end))
    return end
