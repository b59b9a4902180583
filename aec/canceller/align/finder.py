"""Finds the echo's delay.

The lag whose cross-spectrum with the mic stands furthest above chance names the block; that spectrum's inverse
FFT names the sample.
"""

from typing import NamedTuple

from aec.canceller.align.correlator import BINS, Correlator, FarRing, correlate, new_correlator, score
from aec.canceller.front.dsp import TINY, Reals, Scalars, Spectra, dot, ifft, loudest, new_scalars, reals, spectra
from aec.canceller.front.framing import Framing
from aec.canceller.front.units import blocks_in, fading
from aec.kernels.jit import inlined, kernel
from aec.kernels.memory import copy

MEMORY = fading(0.66)  # short enough for 500 ppm of drift not to smear the phases
POLL_BLOCKS = blocks_in(0.032)
SURE_POLLS = 3  # running, that name the same lag
WAKING_BLOCKS = blocks_in(0.5)  # after a rest; in less, a local voice may match the far end at some lag by chance
OVER_CHANCE = 2.1  # the winning lag's score, where unrelated signals score 1
OVER_RIVAL = 1.3  # and its lead over every lag outside its own neighbourhood,
BEFORE_BLOCKS, AFTER_BLOCKS = blocks_in(0.024), blocks_in(0.048)  # which is so wide, since the room rings on
PAIR_OVER_RIVAL = 3.0  # two loudspeakers may be equally loud, but then both lead the rest by this much
SHARPNESS = 11.0  # an echo's correlation peaks this far over its mean power; a tone's does not


class Finder(NamedTuple):
    correlator: Correlator
    spectrum: Spectra
    correlation: Reals
    scalars: Scalars


def new_finder(framing: Framing) -> Finder:
    scalars = new_scalars(blocks=0, waking=0, memory=MEMORY, lag=0, streak=0, score=0.0, sharpness=0.0)
    return Finder(new_correlator(framing), spectra(BINS + 1), reals(2 * BINS), scalars)


@inlined
def listen(finder: Finder, far: FarRing, mic: Spectra, block: int) -> None:
    """Take in one block's spectrum."""
    own = finder.scalars
    correlate(finder.correlator, far, mic, own.memory)
    own.memory = MEMORY
    own.blocks += 1
    own.waking = max(0, own.waking - 1)
    if own.blocks % POLL_BLOCKS == 0:
        _poll(finder, block)


@kernel
def rest(finder: Finder) -> None:
    """Let a block go by unheard. What was heard before fades all the same."""
    finder.scalars.memory *= MEMORY
    finder.scalars.streak, finder.scalars.waking = 0, WAKING_BLOCKS


@kernel
def is_sure(finder: Finder) -> bool:
    return finder.scalars.streak >= SURE_POLLS and not finder.scalars.waking


@inlined
def _poll(finder: Finder, block: int) -> None:
    own, scores = finder.scalars, finder.correlator.scores
    score(finder.correlator)
    best = loudest(scores)
    rival = _best_apart(scores, best, best)
    leads = scores[best] > OVER_RIVAL * scores[rival]
    if not leads and scores[rival] > PAIR_OVER_RIVAL * scores[_best_apart(scores, best, rival)]:
        best, leads = min(best, rival), True
    offset, sharpness = _peak_within(finder, best)
    lag = best * block + offset * block // BINS
    stands_out = leads and scores[best] > OVER_CHANCE and sharpness > SHARPNESS
    own.streak = own.streak + 1 if stands_out and abs(lag - own.lag) < 2 * block else 0
    own.lag, own.score, own.sharpness = lag, scores[best], sharpness


@kernel
def _best_apart(scores: Reals, first: int, second: int) -> int:
    """The best lag outside the neighbourhoods of two others."""
    best, highest = 0, -1.0
    for lag in range(len(scores)):
        near = -BEFORE_BLOCKS <= lag - first <= AFTER_BLOCKS or -BEFORE_BLOCKS <= lag - second <= AFTER_BLOCKS
        if scores[lag] > highest and not near:
            best, highest = lag, scores[lag]
    return best


@kernel
def _peak_within(finder: Finder, lag: int) -> tuple[int, float]:
    """Where the correlation peaks, in steps of block / BINS from `lag`, and how sharply."""
    offset, sharpness = 0, 0.0
    spectrum, correlation = finder.spectrum, finder.correlation
    for channel in range(len(finder.correlator.cross)):
        copy(finder.correlator.cross[channel, lag], spectrum[:BINS])
        ifft(spectrum, correlation)
        peak = loudest(correlation)
        ratio = correlation[peak] ** 2 * len(correlation) / (dot(correlation, correlation) + TINY)
        if ratio > sharpness:
            offset, sharpness = (peak + BINS // 2) % (2 * BINS) - BINS // 2, ratio
    return offset, sharpness
