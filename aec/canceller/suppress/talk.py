"""Turns the network's probability of a voice into a decision that is steady enough to interrupt an agent on."""

from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in
from aec.kernels.jit import kernel

SURE, STILL_POSSIBLE = 0.993, 0.5  # how likely a voice must be, to count and not to end the count
START_BLOCKS = blocks_in(0.04)
HANGOVER_BLOCKS = blocks_in(0.4)


class Talk(Record):
    sure_blocks: int = 0
    hangover: int = 0


@kernel
def follow_talk(talk: Talk, voice: float) -> bool:
    """Take in a block's probability, and return whether someone talks."""
    sure = voice > SURE
    talk.sure_blocks = talk.sure_blocks + sure if voice > STILL_POSSIBLE else 0
    goes_on = sure and (talk.hangover > 0 or talk.sure_blocks >= START_BLOCKS)
    talk.hangover = HANGOVER_BLOCKS if goes_on else max(0, talk.hangover - 1)
    return talk.hangover > 0
