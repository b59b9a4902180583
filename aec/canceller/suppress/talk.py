"""Decides whether someone talks here, surely enough to interrupt an agent on.

The network is quick to suspect a voice, since it must not lose one, and so it suspects a thump or a patch of echo too.
Those have no harmonics that last. Talk starts once enough of what is kept has them.
"""

import math
from typing import NamedTuple

from aec.canceller.common.dsp import TINY, Reals, f32, reals
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in
from aec.canceller.delay.likeness import HARMONIC_BAND, HARMONICS
from aec.canceller.suppress.bands import BANDS
from aec.kernels.jit import kernel

SURE, STILL_POSSIBLE = 0.9, 0.5  # how likely a voice must be, to count and not to end the count
KEPT_SHARE = 0.2  # of the filter's output, in power
APART_BLOCKS = blocks_in(0.024)  # frames so far apart share little noise, but a vowel's harmonics
VOICED = 0.5  # the product of their ripples, in half bels: 3.5 dB in each
START_BLOCKS = blocks_in(0.08)
HANGOVER_BLOCKS = blocks_in(0.4)


class TalkScalars(Record):
    oldest: int = 0
    voiced_blocks: int = 0
    hangover: int = 0


class Talk(NamedTuple):
    ripples: Reals  # (APART_BLOCKS, BANDS): a ring
    scalars: TalkScalars


def new_talk() -> Talk:
    return Talk(reals(APART_BLOCKS, BANDS), TalkScalars())


@kernel
def follow_talk(talk: Talk, voice: float, gains: Reals, error: Reals, ripple: Reals) -> bool:
    """`voice` and `gains` are the echo network's; `error` is the power that they apply to, and `ripple` its pattern."""
    own, earlier = talk.scalars, talk.ripples[talk.scalars.oldest]
    own.oldest = (own.oldest + 1) % APART_BLOCKS
    kept = whole = lasting = weights = TINY
    for band in range(HARMONIC_BAND, BANDS):
        kept += gains[band] * gains[band] * error[band]
        whole += error[band]
    for band in range(HARMONIC_BAND, HARMONIC_BAND + HARMONICS):
        weight = gains[band] * f32(math.sqrt(error[band]))
        lasting += weight * ripple[band] * earlier[band]
        weights += weight
        earlier[band] = ripple[band]

    voiced = voice > SURE and kept > KEPT_SHARE * whole and lasting > VOICED * weights
    own.voiced_blocks = own.voiced_blocks + voiced if voice > STILL_POSSIBLE else 0
    goes_on = voiced and (own.hangover > 0 or own.voiced_blocks >= START_BLOCKS)
    own.hangover = HANGOVER_BLOCKS if goes_on else max(0, own.hangover - 1)
    return own.hangover > 0
