"""Decides where the delay line stands, and moves the filters' taps to match."""

import math
from typing import NamedTuple

from aec.canceller.align import jumps
from aec.canceller.align.clock import doubt_timing, new_clock, track
from aec.canceller.align.delay_line import DelayLine, new_delay_line, nudge, reachable, refill
from aec.canceller.align.finder import Finder, is_sure, listen, new_finder
from aec.canceller.dsp import TINY, Reals, Scalars, Spectra, loudest, reals, scalars, spectra
from aec.canceller.framing import Framing
from aec.canceller.history import History
from aec.canceller.inputs import Inputs
from aec.canceller.linear.model import Model, expect_echo
from aec.canceller.linear.taps import from_taps, shift_rows, to_taps
from aec.kernels.jit import inlined, kernel
from aec.kernels.memory import copy

HEADROOM_BLOCKS = 2  # of filter before the direct sound
REVIEW_BLOCKS = 4
SEARCH_EVERY_BLOCKS = 8
SEARCH_BLOCKS = 125  # for a second, a small jump is sought without the finder's help
KEEP_BLOCKS = 32  # how often a filter that works is kept
WORKING = 0.5  # a filter works if it leaves less than this share of the mic's energy
HARMFUL = 1.15  # and has stopped fitting if it leaves more than this,
SLIPPING = 0.3  # or more than this while the nimble filter does better: that is not double talk
CLEARLY_BETTER = 0.7
ONSET_SHARE = 0.3  # the echo starts at the first partition with this much of the largest norm


class Aligner(NamedTuple):
    line: DelayLine
    finder: Finder
    search: jumps.Search
    kept: Spectra  # the last weights that worked
    taps: Reals  # scratch, (channels, partitions · block)
    spectrum: Spectra  # scratch, (bins,)
    clock: Scalars
    now: Scalars


def new_aligner(framing: Framing) -> Aligner:
    return Aligner(
        line=new_delay_line(framing),
        finder=new_finder(framing),
        search=jumps.new_search(framing),
        kept=spectra(framing.channels * framing.partitions, framing.bins),
        taps=reals(framing.channels, framing.partitions * framing.block),
        spectrum=spectra(framing.bins),
        clock=new_clock(),
        now=scalars(
            blocks=0,
            found=False,
            lag=0.0,  # of the echo's strongest arrival, in samples, once found
            mic_sum=0.0,
            error_sum=0.0,
            working=False,
            has_kept=False,
            kept_delay=0.0,
            kept_lag=0.0,
            misfit_blocks=0,  # since the kept filter stopped fitting; zero while it fits
            proposal=-1,  # the delay that the last search found
            moves=0,
            taps_moved=0,  # the running total by which the filters' taps were moved toward their start
        ),
    )


@kernel
def follow(aligner: Aligner, model: Model, inputs: Inputs, far: History, mic: History) -> None:
    """Learn from the block that `model` has just seen, and set the delay for the next."""
    now, block = aligner.now, len(model.echo)
    listen(aligner.finder, inputs.played, inputs.mic, block)
    drift = block * aligner.clock.drift
    if now.found and not 0 < now.misfit_blocks < KEEP_BLOCKS:
        nudge(aligner.line, block * track(aligner.clock, inputs.mic, model.steady.error, model.steady.error_power))
    else:
        nudge(aligner.line, drift)
    now.lag = aligner.finder.now.lag if is_sure(aligner.finder) else now.lag + drift
    now.blocks += 1
    if _assess(now, model.now, model.steady.now.error_energy):
        copy(model.steady.weights, aligner.kept)
        now.has_kept, now.kept_delay, now.kept_lag, now.misfit_blocks = True, aligner.line.now.delay, now.lag, 0
    if now.blocks % REVIEW_BLOCKS == 0 and (_recover(aligner, model, far, mic) or _recentre(aligner, model)):
        now.moves += 1
        refill(aligner.line, far, scratch=aligner.spectrum)


@kernel
def _assess(now: Scalars, model: Scalars, error_energy: float) -> bool:
    """Notice when the steady filter stops fitting, and say whether it is worth keeping now."""
    if now.misfit_blocks or (now.has_kept and model.steady > (SLIPPING if model.overtaken else HARMFUL) * model.mic):
        now.misfit_blocks += 1
    now.mic_sum += model.mic_energy
    now.error_sum += error_energy
    if now.blocks % KEEP_BLOCKS:
        return False
    was_working, now.working = now.working, now.error_sum < WORKING * now.mic_sum
    now.mic_sum = now.error_sum = 0.0
    return now.found and now.working and was_working and not 0 < now.misfit_blocks < 2 * KEEP_BLOCKS


@inlined
def _recover(aligner: Aligner, model: Model, far: History, mic: History) -> bool:
    """Bring the kept filter back if it fits at some delay, twice running."""
    now, line, found = aligner.now, aligner.line, aligner.search.now
    due = now.misfit_blocks > 0 and now.blocks % SEARCH_EVERY_BLOCKS == 0
    if not (due and (now.misfit_blocks < SEARCH_BLOCKS or is_sure(aligner.finder))):
        return False
    to_taps(aligner.kept, model.window, aligner.taps)
    jumps.locate(aligner.search, aligner.taps, far, mic, int(now.kept_delay + now.lag - now.kept_lag))
    fits = found.leftover < min(WORKING, CLEARLY_BETTER * model.now.steady / (model.now.mic + TINY))
    confirmed = fits and abs(found.delay - now.proposal) <= 1
    now.proposal = found.delay if fits and not confirmed else -1
    if confirmed:
        line.now.delay = math.floor(line.now.delay)
        line.now.delay += reachable(line, found.delay - int(line.now.delay))
        from_taps(aligner.taps, int(line.now.delay) - found.delay, model.window, model.steady.weights)
        copy(model.steady.weights, model.nimble.weights)
        model.now.steady = model.now.nimble = found.leftover * model.now.mic
        doubt_timing(aligner.clock, 0.5 / len(model.echo))
        now.misfit_blocks = 0
    return confirmed


@inlined
def _recentre(aligner: Aligner, model: Model) -> bool:
    """Move the delay line so that the echo starts just inside the filter, which keeps what it has learned."""
    now, line, block = aligner.now, aligner.line, len(model.echo)
    learned = now.working and now.found
    if not (learned or is_sure(aligner.finder)):
        return False
    arrival = _onset(model.norms, model.now.partitions) * block if learned else int(now.lag - line.now.delay)
    step = 0 if block <= arrival < (HEADROOM_BLOCKS + 3) * block else reachable(line, arrival - HEADROOM_BLOCKS * block)
    if not learned and (step or not now.found):
        # A direct sound at a partition's very end is learned, slowly, as wrap-around in the next. So put it early.
        step = reachable(line, step + (arrival - step) % block - block // 4)
    if now.found and abs(step) < block // 2:  # the line is as near its limit as it can be
        return False
    if not learned:
        expect_echo(model, (arrival - step) // block)
    now.found = True
    if step:
        line.now.delay += step
        now.taps_moved += step
        for filter in (model.steady, model.nimble):
            to_taps(filter.weights, model.window, aligner.taps)
            from_taps(aligner.taps, step, model.window, filter.weights)
            shift_rows(filter.uncertainty, model.now.partitions, round(step / block))
        now.working = False  # until the norms have been measured again
    return step != 0


@kernel
def _onset(norms: Reals, partitions: int) -> int:
    threshold, onset = ONSET_SHARE * norms[loudest(norms)], partitions
    for row in range(len(norms)):
        if norms[row] >= threshold:
            onset = min(onset, row % partitions)
    return onset
