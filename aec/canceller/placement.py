"""Keeps the filters over the echo. It alone moves the delay line and the filters' partitions, and sets their length."""

import math
from typing import NamedTuple

from aec.canceller.common.dsp import Spectra, clamp, clear, dot, loudest, scaled, spectra
from aec.canceller.common.fft import ifft
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import History
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in
from aec.canceller.delay.delay_line import REACH, DelayLine, refill
from aec.canceller.linear.filters import Filters, clear_rows, expect_echo, rows_in_use, shift_partitions
from aec.canceller.linear.weighing import Weighing, has_learned, welcome_echo
from aec.canceller.state import EchoState
from aec.kernels.jit import kernel

HEADROOM_BLOCKS = blocks_in(0.016)  # of filter before the direct sound
LATEST_ONSET_BLOCKS = blocks_in(0.04)  # a direct sound further into the filter wastes its length
ONSET_SHARE = 0.3  # the echo starts at the first partition with this much of the largest norm
ROOM_BLOCKS = blocks_in(0.192)  # of reverberation behind the last echo that a filter grows for
SPARE_SHARE = 2e-3  # of a grown filter's power: if its added part holds less,
SPARE_BLOCKS = blocks_in(10.0)  # for so long, it shrinks again


class PlacementScalars(Record):
    block: int
    fewest_partitions: int
    most_partitions: int
    needed_at: int = 0  # the last block in which a grown filter's added part held echo
    taps_moved: int = 0  # the running total by which the filters' taps were moved toward their start


class Placement(NamedTuple):
    spectrum: Spectra  # scratch
    scalars: PlacementScalars


def new_placement(framing: Framing) -> Placement:
    fewest, most = framing.partitions, framing.most_partitions
    scalars = PlacementScalars(block=framing.block, fewest_partitions=fewest, most_partitions=most)
    return Placement(spectra(framing.bins), scalars)


@kernel
def place_on_new_echo(placement: Placement, state: EchoState, filters: Filters, line: DelayLine) -> bool:
    """The locator has matched an echo that the filters don't fit. True if they have been moved to it."""
    block = placement.scalars.block
    arrival = int(state.lag - line.scalars.delay)
    well_placed = block <= arrival < LATEST_ONSET_BLOCKS * block
    blocks = 0 if well_placed else _reachable(line, arrival // block - HEADROOM_BLOCKS, block)
    if has_learned(state):  # the locator sees what they leave, which may be only the tail of the echo that they fit
        blocks = min(blocks, loudest(filters.norms[: rows_in_use(filters, state)]) // filters.scalars.channels)
    if state.found and not blocks:
        return False
    state.found = True
    _slide(placement, state, filters, line, blocks)
    if welcome_echo(state):
        clear_rows(filters, 0, rows_in_use(filters, state), 0.0)
        # A direct sound at a partition's very end is learned, slowly, as wrap-around in the next. So put it early.
        step = max(arrival % block - block // 4, math.ceil(REACH - line.scalars.delay))
        line.scalars.delay += step
        placement.scalars.taps_moved += step
    expect_echo(filters, int(state.lag - line.scalars.delay) // block)
    return True


@kernel
def place_on_learned_echo(
    placement: Placement, state: EchoState, filters: Filters, weighing: Weighing, line: DelayLine
) -> bool:
    """The steady filter works, so it shows the echo itself. True if the filters have been moved or shortened."""
    own, channels = placement.scalars, filters.scalars.channels
    norms = filters.norms[: rows_in_use(filters, state)]
    if filters.scalars.fresh_reviews or not dot(norms, norms):  # the norms are guessed or old
        weighing.scalars.arrival = state.lag - line.scalars.delay
        return False
    strongest = loudest(norms)
    weighing.scalars.arrival = _strongest_tap(placement, filters, strongest)
    state.lag = line.scalars.delay + weighing.scalars.arrival

    added = norms[own.fewest_partitions * channels :]
    if dot(added, added) > SPARE_SHARE * dot(norms, norms):
        own.needed_at = state.blocks
    if len(added):  # its start may hold a fainter echo, so it stays where it is
        shrinks = state.blocks - own.needed_at > SPARE_BLOCKS
        state.partitions = own.fewest_partitions if shrinks else state.partitions
        return shrinks

    onset = 0
    while norms[onset] < ONSET_SHARE * norms[strongest]:
        onset += 1
    well_placed = 1 <= onset // channels < LATEST_ONSET_BLOCKS
    blocks = 0 if well_placed else _reachable(line, onset // channels - HEADROOM_BLOCKS, own.block)
    _slide(placement, state, filters, line, blocks)
    return blocks != 0


@kernel
def place_at(placement: Placement, state: EchoState, filters: Filters, line: DelayLine, delay: float) -> None:
    """The echo has jumped, so that the filters fit at that delay."""
    line.scalars.delay = delay
    _slide(placement, state, filters, line, _reachable(line, 0, placement.scalars.block))


@kernel
def grow(placement: Placement, state: EchoState, filters: Filters, weighing: Weighing, line: DelayLine) -> bool:
    """Lengthen the filters over echo that the locator has seen outside them. True if they have grown."""
    own, channels = placement.scalars, filters.scalars.channels
    first = round(line.scalars.delay / own.block)
    before, after = first - state.first_lag, state.last_lag - first - state.partitions
    room = own.most_partitions - state.partitions
    would_shrink_again = state.partitions == own.fewest_partitions and state.usual_share < SPARE_SHARE
    if would_shrink_again or not 0 < max(before, after) <= room:
        return False
    early = min(room, -_reachable(line, -before - HEADROOM_BLOCKS - 1, own.block)) if before > 0 else 0
    added = min(room, early + (after + ROOM_BLOCKS if after > 0 else 0))
    if not added:
        return False
    rows = rows_in_use(filters, state)
    state.partitions, own.needed_at = state.partitions + added, state.blocks
    clear_rows(filters, rows, rows + added * channels, 1 / added)
    clear(weighing.kept[rows : rows + added * channels].reshape(-1))
    _slide(placement, state, filters, line, -early)
    if early:
        expect_echo(filters, HEADROOM_BLOCKS)
    return True


@kernel
def settle(placement: Placement, state: EchoState, line: DelayLine, far: History, moved: bool) -> None:
    """Let the delay line's past follow any move, and note the lags that the filters now cover."""
    if moved:
        refill(line, far, state.partitions)
    state.first_lag = round(line.scalars.delay / placement.scalars.block)
    state.last_lag = state.first_lag + state.partitions


@kernel
def _slide(placement: Placement, state: EchoState, filters: Filters, line: DelayLine, blocks: int) -> None:
    """Lengthen the delay, and move the filters to match."""
    line.scalars.delay += blocks * placement.scalars.block
    placement.scalars.taps_moved += blocks * placement.scalars.block
    shift_partitions(filters, state, blocks)
    if blocks:
        clear(filters.norms)  # until they have been measured again


@kernel
def _reachable(line: DelayLine, blocks: int, block: int) -> int:
    """The nearest move to one by so many blocks that leaves the delay within the line's limits."""
    delay = line.scalars.delay
    return clamp(blocks, math.ceil((REACH - delay) / block), math.floor((line.scalars.longest - delay) / block))


@kernel
def _strongest_tap(placement: Placement, filters: Filters, row: int) -> int:
    block, weights, trust = placement.scalars.block, filters.steady.weights[row], filters.levels.trust
    for k in range(len(weights)):
        placement.spectrum[k] = scaled(weights[k], trust[k] ** 0.5)
    ifft(filters.fft, placement.spectrum, filters.window)
    return row // filters.scalars.channels * block + loudest(filters.window[:block])
