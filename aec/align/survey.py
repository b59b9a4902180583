"""Where a far file's echo lies in the mic, and what to do about it.

1. Both files are sketched at a low rate, and every match between the sketches is traced (`trails.py`).
2. Matches that are the local voice come back are set aside (`direction.py`).
3. The rest say how the far end must be cut up and moved, roughly (`pieces.py`, `slips.py`).
4. The delay that is left is read exactly (`readings.py`), and gives the plan (`alignment.py`).
"""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from aec.align.alignment import AIMED_DELAY_S, SILENCED, Alignment, Move, is_within_reach, laid, plan_alignment
from aec.align.direction import sort_out
from aec.align.pieces import Piece, chain, cut_up
from aec.align.readings import read_delays
from aec.align.sketch import CELL, RATE, Sketch, sketched
from aec.align.slips import follow_slips, slips_often
from aec.align.trails import SAME_LAG, SURE_WEIGHT, Trail, find_trails, joined
from aec.measure import DelayTrack
from aec.measure.correlation import CERTAIN
from aec.measure.delay import REACH_S
from aec.measure.delay_track import fit_track
from aec.progress import Progress, part
from aec.settings import MAX_DELAY_MS
from aec.sound import Sound

Far = TypeVar("Far", bound=Sound)

SHORTEST_S = 1.0  # less than this is too little to find an echo in
_WELL_TRACED = 0.5  # of the far end's sound; with less found, the exact reading searches as well
_CANCELLED_S = (-0.01, 1.2 * MAX_DELAY_MS / 1000)  # the canceller may take any match at such a delay for an echo


@dataclass(frozen=True)
class Survey(Generic[Far]):
    """One far file, as it stands to the mic."""

    audio: Far
    track: DelayTrack | None  # the echo's delay in the files as recorded; None if no echo was found
    alignment: Alignment
    returns_mic: bool  # whether the far file repeats the mic's own sound
    peak: float
    same_sound: bool


def survey(
    far: Far, mic: Sound, heard: Sketch, *, offset_s: float | None, alone: bool, progress: Progress
) -> Survey[Far]:
    """`heard` is the mic's sketch. A far file that is not `alone` is always moved, to share the others' delay."""
    expected, long_enough = round((offset_s or 0) * RATE), min(far.seconds, mic.seconds) >= SHORTEST_S
    with sketched(far, part(progress, 0, 0.2)) as played:
        trails = find_trails(played, heard, expected=expected, progress=part(progress, 0.2, 0.4))
        echoes, returns = sort_out(played, heard, trails, expected=expected) if long_enough else ([], [])
        echoes = chain(played, echoes)
        pieces = cut_up(played, heard, echoes) if echoes else [Piece(-np.inf, np.inf, offset_s or 0.0)]
        if slipping := slips_often(echoes):
            pieces = follow_slips(played, heard, echoes, pieces)
        if len(pieces) == 1 and abs(pieces[0].later_s) < AIMED_DELAY_S:
            pieces = [replace(pieces[0], later_s=0.0)]
        traced = sum(map(len, echoes)) > _WELL_TRACED * np.count_nonzero(played.sounding)
        reach_s = 0 if echoes and (traced or returns) else REACH_S
        readings = read_delays(far=far, mic=mic, pieces=pieces, reach_s=reach_s, progress=part(progress, 0.4, 1))
        track = readings.track if long_enough else None
        if track and reach_s:
            track, returns = _without_returns(played, heard, track, returns, expected)
    returns_s = joined(returns).lags / RATE if returns and joined(returns).weight >= SURE_WEIGHT else np.empty(0)
    alignment = _plan(track, pieces, returns_s, rate=mic.rate, offset_s=offset_s or 0.0, alone=alone)
    if slipping:  # the pieces are too short for the readings to better them
        alignment = Alignment(moves=tuple(laid(piece, piece.later_s - AIMED_DELAY_S) for piece in pieces))
    return Survey(far, track, alignment, len(returns_s) > 0, played.peak, readings.same_sound)


def _without_returns(
    far: Sketch, mic: Sketch, track: DelayTrack, returns: list[Trail], expected: int
) -> tuple[DelayTrack | None, list[Trail]]:
    """Readings from a wide search are judged as the trails were, unless they repeat one of the known `returns`."""
    lags = np.rint(track.delays_ms * RATE / 1000).astype(int)
    cells = np.clip((track.times_s * RATE - lags) // CELL, 0, len(far.powers) - 1).astype(int)
    stretches = np.split(np.arange(len(lags)), 1 + np.flatnonzero(np.abs(np.diff(lags)) > SAME_LAG))
    trails = {
        Trail(cells[each], lags[each], np.full(len(each), CERTAIN)): each
        for each in stretches
        if all(np.abs(known.lags - lags[each[0]]).min() > SAME_LAG for known in returns)
    }
    echoes, more = sort_out(far, mic, list(trails), expected=expected)
    if len(echoes) == len(stretches):
        return track, returns
    kept = np.sort(np.concatenate([lags[:0], *(trails[trail] for trail in echoes)]))
    return fit_track(track.times_s[kept], track.delays_ms[kept]) if echoes else None, returns + more


def _plan(
    track: DelayTrack | None, pieces: list[Piece], returns_s: np.ndarray, *, rate: int, offset_s: float, alone: bool
) -> Alignment:
    """No plan leaves a returned voice where the canceller would take it for an echo."""
    if track is None:
        return SILENCED if len(returns_s) else Alignment(moves=(Move(0.0, offset_s and offset_s - AIMED_DELAY_S),))
    if alone and is_within_reach(track) and not np.any((_CANCELLED_S[0] < returns_s) & (returns_s < _CANCELLED_S[1])):
        return Alignment()
    round_trips_s = track.median_ms / 1000 - returns_s
    aim_s = min([AIMED_DELAY_S, *round_trips_s[round_trips_s > SAME_LAG / RATE] / 2])
    return plan_alignment(track, pieces, rate=rate, aim_s=aim_s, exact=not alone)
