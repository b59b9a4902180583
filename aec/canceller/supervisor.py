"""Acts on the aligner's findings. It alone moves the delay line and the filters' taps, and sets their length."""

import math
from typing import NamedTuple

from aec.canceller.align.aligner import Aligner, find_again, follow, new_aligner
from aec.canceller.align.finder import is_sure
from aec.canceller.align.strays import seek_strays, start_afresh
from aec.canceller.front.delay_line import DelayLine, nudge, reachable, refill
from aec.canceller.front.dsp import TINY, Reals, Scalars, Spectra, new_scalars, reals, spectra
from aec.canceller.front.evidence import Evidence
from aec.canceller.front.framing import Framing
from aec.canceller.front.history import History
from aec.canceller.front.inputs import Inputs
from aec.canceller.front.units import blocks_in
from aec.canceller.linear.fit import KEEP_BLOCKS, WORKING, Fit, assess, new_fit
from aec.canceller.linear.model import FRESH_MERIT, Model, expect_echo, learned_onset, move_taps, restore, share_from
from aec.canceller.linear.taps import to_taps
from aec.kernels.jit import inlined, kernel
from aec.kernels.memory import copy

HEADROOM_BLOCKS = blocks_in(0.016)  # of filter before the direct sound
LATEST_ONSET_BLOCKS = blocks_in(0.04)  # a direct sound further into the filter wastes its length
REVIEW_BLOCKS = blocks_in(0.032)
SEARCH_EVERY_BLOCKS = blocks_in(0.064)
SEARCH_BLOCKS = blocks_in(1.0)  # for so long, a small jump is sought without the finder's help
CLEARLY_BETTER = 0.7
WORTH_GROWING = 0.004  # of the mic's energy; a filter that leaves less is long enough
STRAY_TAIL_BLOCKS = blocks_in(0.192)  # of room behind the last echo that a filter grows for
SPARE_SHARE = 2e-3  # of a grown filter's power: if its added part holds less,
SPARE_BLOCKS = blocks_in(10.0)  # for so long, it shrinks again


class Supervisor(NamedTuple):
    aligner: Aligner
    fit: Fit
    taps: Reals  # scratch, (channels, partitions · block)
    spectrum: Spectra  # scratch, (bins,)
    scalars: Scalars


def new_supervisor(framing: Framing) -> Supervisor:
    return Supervisor(
        aligner=new_aligner(framing),
        fit=new_fit(framing),
        taps=reals(framing.channels, framing.partitions * framing.block),
        spectrum=spectra(framing.bins),
        scalars=new_scalars(
            found=False,
            settled=False,  # whether the filter works, or would if the far end played
            partitions=framing.partitions,  # that the filters should have
            fewest_partitions=framing.partitions,
            most_partitions=framing.most_partitions,
            spare_blocks=0,
            owed_step=0,  # a move toward an early stray, which waits until the filters have grown
            kept_delay=0.0,  # where the line and the echo stood when the filter was last kept
            kept_lag=0.0,
            moves=0,
            taps_moved=0,  # the running total by which the filters' taps were moved toward their start
        ),
    )


@kernel
def supervise(
    supervisor: Supervisor, model: Model, line: DelayLine, inputs: Inputs, far: History, mic: History
) -> None:
    """Learn from the block that `model` has just seen, and set the delay for the next."""
    own, aligner, fit = supervisor.scalars, supervisor.aligner, supervisor.fit
    in_step = own.found and not 0 < fit.scalars.misfit_blocks < KEEP_BLOCKS
    fits = fit.scalars.has_kept and not fit.scalars.misfit_blocks
    own.settled = fits and (fit.scalars.working or not model.levels.scalars.far_active)
    nudge(line, follow(aligner, inputs, model.steady.error, model.steady.error_power, in_step, own.settled))
    if assess(fit, model, own.found):
        own.kept_delay, own.kept_lag = line.scalars.delay, aligner.scalars.lag
    if model.scalars.blocks % REVIEW_BLOCKS == 0:
        _realign(supervisor, model, line, far, mic)
    if own.found and own.most_partitions > own.fewest_partitions:
        _choose_length(supervisor, model, line)


@inlined
def _realign(supervisor: Supervisor, model: Model, line: DelayLine, far: History, mic: History) -> None:
    own, aligner, fit = supervisor.scalars, supervisor.aligner, supervisor.fit
    recovered = _recover(supervisor, model, line, far, mic)
    step = 0 if recovered else own.owed_step or _recentre(supervisor, model, line)
    if own.owed_step and not recovered:
        expect_echo(model, HEADROOM_BLOCKS)
    own.owed_step = 0
    if step:
        line.scalars.delay += step
        own.taps_moved += step
        move_taps(model, step, supervisor.taps)
        fit.scalars.working = False  # until the norms have been measured again
    if recovered or step:
        own.moves += 1
        start_afresh(aligner.strays)
        refill(line, far, scratch=supervisor.spectrum)


@kernel
def testify(supervisor: Supervisor, model: Model, evidence: Evidence) -> None:
    """Tell what the linear stage knows of the block that `model` has just seen."""
    told, fit, finder = evidence.scalars, supervisor.fit.scalars, supervisor.aligner.finder.scalars
    copy(model.steady.expected, evidence.missed)
    told.blocks, told.far_active = model.scalars.blocks, model.levels.scalars.far_active
    told.found, told.lag = supervisor.scalars.found, supervisor.aligner.scalars.lag
    told.match_score, told.match_streak = finder.score, max(finder.streak, 2 * supervisor.scalars.settled)
    told.match_blocks, told.match_sharpness = finder.lag // len(model.echo), finder.sharpness
    told.tail_blocks, told.merit = model.scalars.partitions, model.scalars.merit
    told.working, told.has_kept, told.misfit_blocks = fit.working, fit.has_kept, fit.misfit_blocks
    proved = told.merit > (0.0 if fit.has_kept else FRESH_MERIT)
    told.locked = told.found and proved and not fit.misfit_blocks
    told.mic_energy = model.scalars.mic
    told.steady_energy, told.nimble_energy = model.scalars.steady, model.scalars.nimble


@inlined
def _recover(supervisor: Supervisor, model: Model, line: DelayLine, far: History, mic: History) -> bool:
    """Bring the kept filter back if it fits at some delay."""
    own, aligner, fit = supervisor.scalars, supervisor.aligner, supervisor.fit.scalars
    due = fit.misfit_blocks > 0 and model.scalars.blocks % SEARCH_EVERY_BLOCKS == 0
    if not (due and (fit.misfit_blocks < SEARCH_BLOCKS or is_sure(aligner.finder))):
        return False
    to_taps(supervisor.fit.kept, model.window, supervisor.taps)
    guess = int(own.kept_delay + aligner.scalars.lag - own.kept_lag)
    to_beat = min(WORKING, CLEARLY_BETTER * model.scalars.steady / (model.scalars.mic + TINY))
    if not find_again(aligner, supervisor.taps, far, mic, guess, to_beat):
        return False
    found = aligner.search.scalars
    line.scalars.delay = math.floor(line.scalars.delay)
    line.scalars.delay += reachable(line, found.delay - int(line.scalars.delay))
    restore(model, supervisor.taps, int(line.scalars.delay) - found.delay, found.leftover)
    aligner.scalars.lag = own.kept_lag + found.delay - math.floor(own.kept_delay)
    fit.misfit_blocks = 0
    return True


@inlined
def _recentre(supervisor: Supervisor, model: Model, line: DelayLine) -> int:
    """The samples by which to move the delay line, so that the echo starts just inside the filter."""
    own, aligner, fit, block = supervisor.scalars, supervisor.aligner, supervisor.fit.scalars, len(model.echo)
    learned = fit.working and own.found
    if not (learned or is_sure(aligner.finder)):
        return 0
    arrival = learned_onset(model) * block if learned else int(aligner.scalars.lag - line.scalars.delay)
    has_grown = own.partitions > own.fewest_partitions and not fit.misfit_blocks  # its start may hold a fainter echo
    well_placed = block <= arrival < (own.partitions if has_grown else LATEST_ONSET_BLOCKS) * block
    step = 0 if well_placed else reachable(line, arrival - HEADROOM_BLOCKS * block)
    if not learned and (step or not own.found):
        # A direct sound at a partition's very end is learned, slowly, as wrap-around in the next. So put it early.
        step = reachable(line, step + (arrival - step) % block - block // 4)
    if own.found and abs(step) < block // 2:  # the line is as near its limit as it can be
        return 0
    if not learned:
        expect_echo(model, (arrival - step) // block)
    own.found = True
    return step


@inlined
def _choose_length(supervisor: Supervisor, model: Model, line: DelayLine) -> None:
    """Grow the filters over echo that lies outside them, and shrink them when the room no longer needs it."""
    own, aligner, fit, block = supervisor.scalars, supervisor.aligner, supervisor.fit.scalars, len(model.echo)
    strays, first = aligner.strays, round(line.scalars.delay / block)
    last = first + own.partitions
    if fit.misfit_blocks and model.scalars.merit <= 0:  # then the whole echo may have moved
        start_afresh(strays)
    elif seek_strays(strays, aligner.far, model.steady.error, first, last, own.most_partitions):
        if fit.left > WORTH_GROWING:
            early = first - strays.scalars.first + HEADROOM_BLOCKS + 1 if strays.scalars.first < first else 0
            late = strays.scalars.last - last + STRAY_TAIL_BLOCKS if strays.scalars.last > last else 0
            own.partitions = min(own.partitions + early + late, own.most_partitions)
            own.owed_step, own.spare_blocks = reachable(line, -early * block), 0
            start_afresh(strays)
    elif own.partitions > own.fewest_partitions and fit.working:
        own.spare_blocks = own.spare_blocks + 1 if share_from(model, own.fewest_partitions) < SPARE_SHARE else 0
        if own.spare_blocks > SPARE_BLOCKS:
            own.partitions = own.fewest_partitions
