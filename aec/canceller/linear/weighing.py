"""Is the filter good? This file decides, and writes its answer to `EchoState`.

There are four estimates of the echo: the steady filter's, the nimble one's, that of the last filter that worked, which
is kept, and none. They are weighed by the energy that they leave of the mic. The nimble filter replaces the steady
one when it is clearly better, and `delay/match.py` tries the kept one when they are suspect.
"""

from typing import NamedTuple

from aec.canceller.common.dsp import TINY, Spectra, clamp, clear, spectra
from aec.canceller.common.framing import Framing
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in, fading, smoothing
from aec.canceller.linear.filters import REVIEW_BLOCKS, Filters, rows_in_use
from aec.canceller.state import EchoState
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

ENERGY_SMOOTHING = smoothing(0.155)
REDUCTION_SMOOTHING = smoothing(0.8)
FRESH_REDUCTION = 0.1  # that a filter starts with when an echo is found, and has to better
SURE_REDUCTION = 0.5  # shows an echo as well as the locator can, which gets nothing from a filter that learns first
NIMBLE_WINS = 0.8  # of the steady filter's error energy

# Shares of the mic's energy that the steady filter leaves.
EXPLAINED = 0.25  # of one block
WORKING = 0.5
HARMFUL = 1.15  # it has stopped fitting,
SLIPPING = 0.3  # also at this, if the nimble filter does better: that is not double talk
DIVERGED = 4.0
SURPRISE = 10.0  # a block is suspect if its share is so many times the usual one,
LEAST_SUSPECT = 0.1  # and over this

USUAL_RISE = 1.1  # at most, each time that a filter is kept, so that a soft passage does not count
EXCESS_MEMORY = fading(0.016)

PROOF_BLOCKS = blocks_in(0.256)  # for so long a filter must work before it replaces the kept one
KEEP_BLOCKS = 2 * REVIEW_BLOCKS
LONG_ABSENCE_BLOCKS = blocks_in(1.0)  # after which the loudspeaker may have made way for a headset


class WeighingScalars(Record):
    excess: float = 0.0  # the error beyond the usual, summed since the filter became suspect (a CUSUM)
    usual_error: float = 0.0  # the energy that the kept filter left
    arrival: float = 0.0  # how many samples into the kept filter the echo's strongest arrival lies


class Weighing(NamedTuple):
    kept: Spectra
    scalars: WeighingScalars


def new_weighing(framing: Framing) -> Weighing:
    return Weighing(spectra(framing.most_rows, framing.bins), WeighingScalars())


@kernel
def suspect(weighing: Weighing, state: EchoState, filters: Filters) -> None:
    """Notice within a block that the steady filter leaves more than it usually does."""
    own, mic, error = weighing.scalars, filters.scalars.mic_energy, filters.steady.scalars.error_energy
    state.explains = error < EXPLAINED * mic
    allowed = clamp(SURPRISE * state.usual_share, LEAST_SUSPECT, HARMFUL) * mic + 2 * own.usual_error
    own.excess = (EXCESS_MEMORY * own.excess if state.suspect_blocks else 0.0) + error - allowed
    may_be_echo = state.far_active or state.far_due_blocks >= 0
    state.suspect_blocks = state.suspect_blocks + 1 if own.excess > 0 and may_be_echo else 0


@kernel
def weigh(weighing: Weighing, state: EchoState, filters: Filters) -> bool:
    """Take in the block that the filters have just learned from. True if the steady one has been kept."""
    keeps = False
    if not state.absent_blocks:
        _follow_energies(state, filters)
        overtaken = state.blocks % REVIEW_BLOCKS == 0 and _hand_over(state, filters)
        most_left = (SLIPPING if overtaken else HARMFUL) * state.mic_energy
        if state.misfit_blocks or (state.has_kept and state.steady_energy > most_left):
            state.working_blocks *= state.misfit_blocks > 0
            state.misfit_blocks += 1
        proof = PROOF_BLOCKS if state.has_kept else KEEP_BLOCKS
        # Where the next slip may come before any proof, the best filter so far has to do.
        best_so_far = state.slip > 0 and state.steady_energy < min(NIMBLE_WINS, state.usual_share) * state.mic_energy
        in_view = (state.found or state.reduction > SURE_REDUCTION) and state.far_active and not state.suspect_blocks
        keeps = in_view and (state.working_blocks >= proof or best_so_far) and state.blocks % KEEP_BLOCKS == 0
    if keeps:
        copy(filters.steady.weights, weighing.kept[: rows_in_use(filters, state)])
        state.found, state.has_kept, state.misfit_blocks = True, True, 0
        state.usual_share = min(USUAL_RISE * state.usual_share, state.steady_energy / state.mic_energy)
        weighing.scalars.usual_error = state.steady_energy
    does_good = state.reduction > (0.0 if state.has_kept else FRESH_REDUCTION)
    state.locked = state.found and does_good and not state.misfit_blocks and state.absent_blocks < LONG_ABSENCE_BLOCKS
    return keeps


@kernel
def _follow_energies(state: EchoState, filters: Filters) -> None:
    mic, error = filters.scalars.mic_energy, filters.steady.scalars.error_energy
    state.mic_energy += ENERGY_SMOOTHING * (mic - state.mic_energy)
    state.steady_energy += ENERGY_SMOOTHING * (error - state.steady_energy)
    state.nimble_energy += ENERGY_SMOOTHING * (filters.nimble.scalars.error_energy - state.nimble_energy)
    if state.far_active:
        state.reduction += REDUCTION_SMOOTHING * ((mic - error) / (mic + error + TINY) - state.reduction)
    state.working_blocks = state.working_blocks + 1 if state.steady_energy < WORKING * state.mic_energy else 0


@kernel
def _hand_over(state: EchoState, filters: Filters) -> bool:
    """Copy the nimble filter over the steady one if it is clearly better, and say so."""
    rows = rows_in_use(filters, state)
    steady, nimble = filters.steady.weights[:rows], filters.nimble.weights[:rows]
    overtaken = state.nimble_energy < NIMBLE_WINS * state.steady_energy
    if overtaken:
        copy(nimble, steady)
        state.steady_energy = state.nimble_energy
    if min(state.steady_energy, state.nimble_energy) > DIVERGED * state.mic_energy + TINY:
        clear(nimble.reshape(-1))
        state.nimble_energy = state.mic_energy
    return overtaken


@kernel
def restore_kept(weighing: Weighing, state: EchoState, filters: Filters, leftover: float) -> None:
    """Set both filters to the kept one, which has been seen to leave that share of the mic."""
    for filter in (filters.steady, filters.nimble):
        copy(weighing.kept, filter.weights[: rows_in_use(filters, state)])
    state.steady_energy = state.nimble_energy = min(state.steady_energy, leftover * state.mic_energy)
    state.reduction = max(state.reduction, FRESH_REDUCTION)
    state.misfit_blocks = 0


@kernel
def has_learned(state: EchoState) -> bool:
    """Whether the filters have lately removed anything."""
    return state.nimble_energy < NIMBLE_WINS * state.mic_energy


@kernel
def welcome_echo(state: EchoState) -> bool:
    """An echo has just been found. True if the filters have learned nothing of it, and had better start over."""
    state.reduction = max(state.reduction, FRESH_REDUCTION)
    if has_learned(state):
        return False
    state.steady_energy = state.nimble_energy = state.mic_energy
    return True
