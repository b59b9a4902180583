"""Decides where the delay line stands, and moves the filters' taps to match."""

import math
from typing import NamedTuple

from aec.canceller.align import jumps
from aec.canceller.align.clock import new_clock, track
from aec.canceller.align.delay_line import REACH, DelayLine, new_delay_line, nudge, reachable, refill
from aec.canceller.align.finder import Finder, is_sure, listen, new_finder
from aec.canceller.dsp import Reals, Scalars, Spectra, loudest, reals, scalars, spectra
from aec.canceller.framing import Framing
from aec.canceller.history import History
from aec.canceller.linear.kalman import copy_rows, from_response, to_response
from aec.canceller.linear.model import Model
from aec.jit import kernel

LONGEST_DELAY_S = 1.15  # a little past the promised second
HEADROOM_BLOCKS = 2  # of filter before the direct sound
REVIEW_BLOCKS = 8
KEEP_BLOCKS = 32  # how often a filter that works is kept
WORKING = 0.5  # a filter works if it leaves less than this share of the mic's energy
HARMFUL = 1.15  # and has stopped fitting if it leaves more than this
SEARCH_BLOCKS = 190  # a small jump is sought for 1.5 s without the finder's help
ONSET_SHARE = 0.3  # the echo starts at the first partition with this much of the largest norm


class Aligner(NamedTuple):
    line: DelayLine
    finder: Finder
    search: jumps.Search
    kept: Spectra  # the last weights that worked
    response: Reals  # scratch, (channels, taps)
    clock: Scalars
    now: Scalars


def new_aligner(framing: Framing) -> Aligner:
    lags = math.ceil(LONGEST_DELAY_S * framing.rate / framing.block)
    return Aligner(
        line=new_delay_line(framing, lags * framing.block),
        finder=new_finder(framing, lags),
        search=jumps.new_search(framing),
        kept=spectra(framing.channels * framing.partitions, framing.bins),
        response=reals(framing.channels, framing.partitions * framing.block),
        clock=new_clock(),
        now=scalars(
            blocks=0,
            mic_sum=0.0,
            error_sum=0.0,
            working=False,
            found=False,
            has_kept=False,
            kept_delay=0.0,
            misfit_blocks=0,  # since the kept filter stopped fitting; zero while it fits
            proposal=-1,
            moves=0,
            taps_moved=0,  # in all, by which the filters' taps were moved toward their start
        ),
    )


def far_blocks_needed(framing: Framing) -> int:
    """How much history the aligner reads."""
    longest = math.ceil(LONGEST_DELAY_S * framing.rate / framing.block)
    return longest + framing.partitions + jumps.SPAN + 2


@kernel
def follow(aligner: Aligner, model: Model, far: History, mic: History) -> None:
    """Learn from the block that `model` has just seen, and set the delay for the next."""
    now, block = aligner.now, len(model.echo)
    listen(aligner.finder, far, model.mic)
    if now.found and now.misfit_blocks == 0:
        nudge(aligner.line, block * track(aligner.clock, model.mic, model.steady.error, model.steady.error_power))
    else:
        nudge(aligner.line, block * aligner.clock.drift)
    now.kept_delay += block * aligner.clock.drift
    now.blocks += 1
    _assess(aligner, model)
    if now.blocks % REVIEW_BLOCKS == 0:
        moved = _recover(aligner, model, far, mic) or _recentre(aligner, model)
        if moved:
            now.moves += 1
            refill(aligner.line, far)


@kernel
def _assess(aligner: Aligner, model: Model) -> None:
    """Keep the steady filter while it works, and notice when it does harm."""
    now = aligner.now
    if now.misfit_blocks or (now.has_kept and model.now.steady > HARMFUL * model.now.mic):
        now.misfit_blocks += 1
    now.mic_sum += model.now.mic_energy
    now.error_sum += model.steady.now.error_energy
    if now.blocks % KEEP_BLOCKS == 0:
        was_working, now.working = now.working, now.error_sum < WORKING * now.mic_sum
        now.mic_sum = now.error_sum = 0.0
        if now.working and was_working:
            copy_rows(model.steady.weights, aligner.kept)
            now.has_kept, now.kept_delay, now.misfit_blocks = True, aligner.line.now.delay, 0
            now.found = True


@kernel
def _recover(aligner: Aligner, model: Model, far: History, mic: History) -> bool:
    """Bring the kept filter back if it fits at some delay, twice running."""
    now, line, search, sure = aligner.now, aligner.line, aligner.search, is_sure(aligner.finder)
    if now.misfit_blocks == 0 or not (sure or now.misfit_blocks < SEARCH_BLOCKS):
        return False
    to_response(aligner.kept, model.window, aligner.response)
    guess = aligner.finder.now.lag - direct_tap(aligner.response) if sure else int(now.kept_delay)
    jumps.locate(search, aligner.response, far, mic, guess)
    fits = search.now.leftover < min(WORKING, 0.7 * model.now.steady / (model.now.mic + 1e-20))
    confirmed = fits and abs(search.now.delay - now.proposal) <= 1
    now.proposal = search.now.delay if fits else -1
    if not confirmed:
        return False
    line.now.delay = math.floor(line.now.delay) + 0.0
    wanted = search.now.delay - int(line.now.delay)
    step = reachable(line, wanted)
    line.now.delay += step
    from_response(aligner.response, step - wanted, model.window, model.steady.weights)
    copy_rows(model.steady.weights, model.nimble.weights)
    model.now.steady = model.now.nimble = search.now.leftover * model.now.mic
    aligner.clock.timing_variance += (0.5 / len(model.echo)) ** 2
    now.misfit_blocks, now.proposal = 0, -1
    return True


@kernel
def _recentre(aligner: Aligner, model: Model) -> bool:
    """Move the delay line so that the echo starts just inside the filter, which keeps what it has learned."""
    now, line, block = aligner.now, aligner.line, len(model.echo)
    first = False
    if now.working:
        onset = _onset(model.steady.norms, model.steady.now.partitions)
    elif is_sure(aligner.finder):
        onset = int(aligner.finder.now.lag - line.now.delay) // block
        first = not now.found
        now.found = True
    else:
        return False
    step = 0 if 1 <= onset <= HEADROOM_BLOCKS + 2 else reachable(line, (onset - HEADROOM_BLOCKS) * block)
    if first or (step and not now.working):
        model.now.prior_blocks = 1
    if step == 0:
        return False
    line.now.delay += step
    now.taps_moved += step
    for filter in (model.steady, model.nimble):
        to_response(filter.weights, model.window, aligner.response)
        from_response(aligner.response, step, model.window, filter.weights)
        _shift_rows(filter.uncertainty, filter.now.partitions, round(step / block))
    return True


@kernel
def _shift_rows(rows: Reals, partitions: int, by: int) -> None:
    for row in range(len(rows)):
        target = row if by > 0 else len(rows) - 1 - row
        if 0 <= target % partitions + by < partitions:
            for k in range(rows.shape[1]):
                rows[target, k] = rows[target + by, k]


@kernel
def _onset(norms: Reals, partitions: int) -> int:
    threshold, onset = ONSET_SHARE * norms[loudest(norms)], partitions
    for row in range(len(norms)):
        if norms[row] >= threshold:
            onset = min(onset, row % partitions)
    return onset


@kernel
def direct_tap(response: Reals) -> int:
    """The strongest tap of any channel."""
    best, peak = 0, 0.0
    for channel in range(len(response)):
        tap = loudest(response[channel])
        if abs(response[channel, tap]) > peak:
            best, peak = tap, abs(response[channel, tap])
    return best
