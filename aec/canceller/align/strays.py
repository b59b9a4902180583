"""Finds echo that lies outside the filter: a hall's long tail, or a second loudspeaker that is late or early.

What the filter covers it takes out of the error, so the error matches the far end at the lags that it lacks.
"""

from typing import NamedTuple

from aec.canceller.align.correlator import Correlator, FarRing, correlate, new_correlator, score
from aec.canceller.front.dsp import Scalars, Spectra, new_scalars
from aec.canceller.front.framing import Framing
from aec.canceller.front.units import blocks_in, fading
from aec.kernels.jit import inlined, kernel

EVERY_BLOCKS = blocks_in(0.032)  # there is no hurry, so few blocks are heard
MEMORY = fading(2.0) ** EVERY_BLOCKS
POLL_BLOCKS = blocks_in(0.512)
OVER_CHANCE = 2.0
OVER_INSIDE = 1.2  # music repeats itself, so what is left inside the filter shows outside it too, but no stronger
STRAY_SHARE = 0.4  # of the best lag's lead over chance, that another needs to count too
SURE_POLLS = 2


class Strays(NamedTuple):
    correlator: Correlator
    scalars: Scalars


def new_strays(framing: Framing) -> Strays:
    scalars = new_scalars(
        blocks=0,
        streak=0,
        first=0,  # the lags, in blocks, that would hold both the filter and the strays
        last=0,
    )
    return Strays(new_correlator(framing), scalars)


@inlined
def seek_strays(strays: Strays, far: FarRing, error: Spectra, first: int, last: int, longest: int) -> bool:
    """Take in a block of the error of a filter over these lags, which may grow to `longest`. True if it should."""
    own = strays.scalars
    own.blocks += 1
    if own.blocks % EVERY_BLOCKS == 0:
        correlate(strays.correlator, far, error, MEMORY if own.blocks > EVERY_BLOCKS else 0.0)
    if own.blocks % POLL_BLOCKS:
        return False
    score(strays.correlator)
    own.streak = own.streak + 1 if _span(strays, first, last, longest) else 0
    return own.streak >= SURE_POLLS


@kernel
def start_afresh(strays: Strays) -> None:
    """The filter has changed, so its past error says nothing."""
    strays.scalars.blocks = strays.scalars.streak = 0


@kernel
def _span(strays: Strays, first: int, last: int, longest: int) -> bool:
    own, scores = strays.scalars, strays.correlator.scores
    within_reach = range(max(0, last - longest), min(len(scores), first + longest))
    inside = outside = 0.0
    for lag in within_reach:
        if first - 1 <= lag < last:  # a block's spectrum reaches into the one before
            inside = max(inside, scores[lag])
        else:
            outside = max(outside, scores[lag])
    own.first, own.last = first, last
    for lag in within_reach:
        if scores[lag] > max(OVER_CHANCE, 1 + STRAY_SHARE * (outside - 1)):
            own.first, own.last = min(own.first, lag + 1), max(own.last, lag + 1)
    return outside > max(OVER_CHANCE, OVER_INSIDE * inside)
