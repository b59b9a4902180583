"""The two adaptive filters: a steady one that rides out double talk, and a nimble one that follows change."""

from typing import NamedTuple

import numpy as np

from aec.canceller.common.dsp import Reals, Spectra, clear, crossover, dot, f32, reals
from aec.canceller.common.fft import Fft, fft, new_fft
from aec.canceller.common.framing import Framing
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in
from aec.canceller.delay.delay_line import DelayLine
from aec.canceller.linear.absence import Absence, mask_absence
from aec.canceller.linear.kalman import (
    Filter,
    adapt,
    compare,
    constrain,
    forget_unheard,
    measure_path,
    new_filter,
    predict,
    regrow,
)
from aec.canceller.linear.levels import Levels, ceiling, new_levels, track_levels, unexplained, update_trust
from aec.canceller.linear.shares import guess_norms, share_out
from aec.canceller.state import EchoState
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

REVIEW_BLOCKS = blocks_in(0.032)  # slow matters are seen to in steps of this length
FORGET_BLOCKS = blocks_in(0.256)
NIMBLE_FLOOR = 1.0  # of the unexplained path. With no floor, a filter that has heard no echo stops learning
FRESH_FLOOR = 4.0  # for both filters, in the first reviews after an echo is found
FRESH_REVIEWS = blocks_in(0.128) // REVIEW_BLOCKS


class FiltersScalars(Record):
    channels: int
    step: float
    mic_energy: float = 0.0  # of the last block
    fresh_reviews: int = 0
    onset: int = 0  # the partition in which a fresh echo is expected


class Filters(NamedTuple):
    steady: Filter
    nimble: Filter
    fft: Fft
    absence: Absence
    levels: Levels
    norms: Reals  # of the steady filter's rows
    path_power: Reals  # scratch, as are the next two
    floor: Reals
    window: Reals
    tuning: np.record  # the gain rule and its parameters
    scalars: FiltersScalars


def new_filters(framing: Framing, tuning: np.record) -> Filters:
    return Filters(
        steady=new_filter(framing, change_s=40.0, error_s=0.0225),
        nimble=new_filter(framing, change_s=0.195, error_s=0.05),
        fft=new_fft(2 * framing.block),
        absence=Absence(),
        levels=new_levels(framing),
        norms=reals(framing.most_rows),
        path_power=reals(framing.bins),
        floor=reals(framing.bins),
        window=reals(2 * framing.block),
        tuning=tuning,
        scalars=FiltersScalars(channels=framing.channels, step=float(tuning["step"])),
    )


@kernel
def rows_in_use(filters: Filters, state: EchoState) -> int:
    return state.partitions * filters.scalars.channels


@kernel
def filter_block(filters: Filters, state: EchoState, line: DelayLine, raw: Reals, mic: Reals) -> None:
    """Find what each filter leaves of a block of the mic. `raw` is `mic` without the emphasis."""
    _find_errors(filters, state, line, raw, mic)
    _transform_errors(filters, mic)


@kernel
def filter_again(filters: Filters, state: EchoState, line: DelayLine, raw: Reals, mic: Reals) -> None:
    """The same after a jump. It lies somewhere within the block, and up to there the first result stands."""
    before = filters.window[: len(mic)]
    copy(filters.steady.window[len(mic) :], before)
    _find_errors(filters, state, line, raw, mic)
    jump = crossover(before, filters.steady.window[len(mic) :])
    for filter in (filters.steady, filters.nimble):
        copy(before, filter.window[len(mic) :][:jump])
    _transform_errors(filters, mic)


@kernel
def _find_errors(filters: Filters, state: EchoState, line: DelayLine, raw: Reals, mic: Reals) -> None:
    for filter in (filters.steady, filters.nimble):
        predict(filter, line, rows_in_use(filters, state))
        compare(filter, filters.fft, mic)
    steady, nimble = filters.steady.window[len(mic) :], filters.nimble.window[len(mic) :]
    mask_absence(filters.absence, state, raw, mic, steady, nimble)


@kernel
def _transform_errors(filters: Filters, mic: Reals) -> None:
    filters.scalars.mic_energy = dot(mic, mic)
    for filter in (filters.steady, filters.nimble):
        filter.scalars.error_energy = dot(filter.window, filter.window)
        fft(filters.fft, filter.window, filter.error)


@kernel
def learn(filters: Filters, state: EchoState, line: DelayLine, mic: Spectra) -> None:
    """Adapt both filters to the block that they have just filtered."""
    track_levels(filters.levels, state, line, mic, filters.nimble.error, filters.scalars.mic_energy)
    if state.absent_blocks:
        return
    for filter in (filters.steady, filters.nimble):
        constrain(filter, filters.fft)
        adapt(filter, line, rows_in_use(filters, state), f32(filters.scalars.step))
    if state.far_active and state.blocks % REVIEW_BLOCKS == 0:
        _regrow(filters, state)


@kernel
def _regrow(filters: Filters, state: EchoState) -> None:
    own, rows, fresh = filters.scalars, rows_in_use(filters, state), filters.scalars.fresh_reviews > 0
    own.fresh_reviews, norms = max(0, own.fresh_reviews - 1), filters.norms[:rows]
    update_trust(filters.levels)
    for filter, floor in ((filters.nimble, NIMBLE_FLOOR), (filters.steady, 0.0)):
        if state.blocks % FORGET_BLOCKS < REVIEW_BLOCKS:
            forget_unheard(filter.weights[:rows], filters.levels.trust, FORGET_BLOCKS, filters.floor)
        measure_path(filter.weights[:rows], filters.levels.trust, norms, filters.path_power)
        if fresh:
            guess_norms(own.onset, own.channels, norms)
        share_out(filters.tuning, norms, filter.shares[:rows])
        unexplained(filters.levels, FRESH_FLOOR if fresh else floor, filters.floor)
        regrow(filter, rows, REVIEW_BLOCKS, filters.path_power, filters.floor, ceiling(filters.levels))


@kernel
def expect_echo(filters: Filters, onset: int) -> None:
    """An echo has turned up in partition `onset`, and is to be learned fast."""
    filters.scalars.fresh_reviews, filters.scalars.onset = FRESH_REVIEWS, onset


@kernel
def clear_rows(filters: Filters, first: int, last: int, unexplained_share: float) -> None:
    """Empty these rows, and make each as unsure as if it held that share of the echo that is left."""
    unexplained(filters.levels, unexplained_share, filters.floor)
    for k in range(len(filters.floor)):
        filters.floor[k] *= filters.levels.trust[k]
    for filter in (filters.steady, filters.nimble):
        for row in range(first, last):
            clear(filter.weights[row])
            copy(filters.floor, filter.uncertainty[row])


@kernel
def shift_partitions(filters: Filters, state: EchoState, by: int) -> None:
    """Move both filters toward their start, for a far end that is now that many blocks more delayed."""
    rows, step = rows_in_use(filters, state), by * filters.scalars.channels
    for filter in (filters.steady, filters.nimble):
        for count in range(rows if by else 0):
            row = count if by > 0 else rows - 1 - count
            if 0 <= row + step < rows:
                copy(filter.weights[row + step], filter.weights[row])
                copy(filter.uncertainty[row + step], filter.uncertainty[row])
            else:
                clear(filter.weights[row])
