"""Reports where the echo lies and how it moves. It changes neither the filters nor the delay line."""

from typing import NamedTuple

from aec.canceller.align import jumps
from aec.canceller.align.clock import doubt_timing, new_clock, track
from aec.canceller.align.correlator import FarRing, new_far_ring, remember
from aec.canceller.align.finder import Finder, is_sure, listen, new_finder, rest
from aec.canceller.align.strays import Strays, new_strays
from aec.canceller.front.dsp import Reals, Scalars, Spectra, new_scalars
from aec.canceller.front.framing import Framing
from aec.canceller.front.history import History
from aec.canceller.front.inputs import Inputs
from aec.kernels.jit import inlined


class Aligner(NamedTuple):
    far: FarRing
    finder: Finder
    strays: Strays
    search: jumps.Search
    clock: Scalars
    scalars: Scalars


def new_aligner(framing: Framing) -> Aligner:
    scalars = new_scalars(
        block=framing.block,
        lag=0.0,  # of the echo's strongest arrival, in samples
        proposal=-1,  # the delay that the last search found
    )
    return Aligner(
        new_far_ring(framing), new_finder(framing), new_strays(framing), jumps.new_search(framing), new_clock(), scalars
    )


@inlined
def follow(aligner: Aligner, inputs: Inputs, error: Spectra, error_power: Reals, in_step: bool, settled: bool) -> float:
    """Take in a block, and return the samples by which the delay should grow before the next.

    The filter's `error` tells the timing only while the filter is `in_step` with the echo. While it is
    `settled` as well, the delay need not be sought, which saves much time.
    """
    scalars, block = aligner.scalars, aligner.scalars.block
    remember(aligner.far, inputs.played)
    if settled:
        rest(aligner.finder)
    else:
        listen(aligner.finder, aligner.far, inputs.mic, block)
    growth = block * (track(aligner.clock, inputs.mic, error, error_power) if in_step else aligner.clock.drift)
    scalars.lag = aligner.finder.scalars.lag if is_sure(aligner.finder) else scalars.lag + growth
    return growth


@inlined
def find_again(aligner: Aligner, response: Reals, far: History, mic: History, guess: int, to_beat: float) -> bool:
    """Whether `response` leaves less than `to_beat` of the mic, twice running at one delay. `search` has that delay."""
    scalars, found = aligner.scalars, aligner.search.scalars
    jumps.locate(aligner.search, response, far, mic, guess)
    fits = found.leftover < to_beat
    confirmed = fits and abs(found.delay - scalars.proposal) <= 1
    scalars.proposal = found.delay if fits and not confirmed else -1
    if confirmed:
        doubt_timing(aligner.clock, 0.5 / scalars.block)  # the delay is known to half a sample
    return confirmed
