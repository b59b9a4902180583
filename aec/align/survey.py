"""Where a far track's echo lies in the mic, and what to do about it.

1. Both are sketched at a low rate, and every match between the sketches is traced (`trails.py`, `faint.py`).
2. A far track that is a mix loses the microphone, and is traced again (`mix.py`).
3. Matches that are the local voice, leaked into the far track, are set aside (`direction.py`, `bleed.py`).
4. The rest say how the far end must be cut up and moved, roughly (`pieces.py`, `slips.py`).
5. The delay that is left is read exactly (`readings.py`), and gives the plan (`alignment.py`).
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from aec.align.alignment import AIMED_DELAY_S, SILENCED, Alignment, is_within_reach, laid, plan_alignment
from aec.align.bleed import Gated, far_is_talking
from aec.align.direction import LEAST_LEAD, lead, sort_out
from aec.align.faint import as_trail, faint_echo, shares_a_tone
from aec.align.mix import Copy, Unmixed, find_copy
from aec.align.pieces import chain, cut_up
from aec.align.readings import read_delays
from aec.align.sketch import CELL, RATE, Sketch, sketched
from aec.align.slips import follow_slips, slips_often
from aec.align.trails import SAME_LAG, SURE_WEIGHT, Trail, find_trails, joined
from aec.errors import InputError
from aec.measure import DelayTrack
from aec.measure.delay_track import fit_track
from aec.progress import Progress, no_progress, part
from aec.sound import Samples, Sound

_SAME_ROOM = RATE // 20  # a leak that leads the echo by less cannot be moved out of the canceller's reach
_LEAST_AIM_S = 0.005

Leak = Literal["mix", "bleed", "return"]


@dataclass(frozen=True)
class Survey:
    """One far track, as it stands to the mic."""

    played: Sound  # the far track, with as little of the mic's own sound as may be
    track: DelayTrack | None  # the echo's delay in the tracks as recorded; None if none was found
    alignment: Alignment
    leak: Leak | None  # how the mic's own sound got into the far track
    copy: Copy | None = None
    peak: float = 0.0

    @property
    def has_echo(self) -> bool:
        return self.alignment != SILENCED

    @property
    def is_the_mic(self) -> bool:
        return bool(self.copy and self.copy.is_all and self.copy.is_simultaneous)

    def blocks(self, mic: Sound) -> Iterator[Samples]:
        """The far end at the mic's rate and for its length, with the echo within the canceller's reach."""
        return self.alignment.apply(self.played, rate=mic.rate, frames=mic.frames)


def survey(
    far: Sound,
    mic: Sound,
    heard: Sketch,
    *,
    offset_s: float = 0,
    alone: bool = True,
    full_rate: bool = False,
    progress: Progress = no_progress,
) -> Survey:
    """`heard` is the mic's sketch. A far track that is not `alone` is always moved, to share the others' delay.

    The delay is read from the sketches, to about 10 µs, unless `full_rate` asks for another pass over both tracks.
    """
    expected = round(offset_s * RATE)
    with contextlib.ExitStack() as sketches:
        played = sketches.enter_context(sketched(far, part(progress, 0, 0.4)))
        if min(played.frames, heard.frames) < CELL:  # anything matches in so little
            return Survey(far, None, SILENCED, None, peak=played.peak)
        trails = find_trails(played, heard, expected=expected, progress=part(progress, 0.4, 0.6))
        peak, copy = played.peak, find_copy(played, heard, trails)
        if mix := copy if copy and copy.is_mix else None:
            far = Unmixed(far, mic, lag_s=mix.lag_s)
            played = sketches.enter_context(sketched(far, no_progress))
            trails = find_trails(played, heard, expected=expected, progress=no_progress)
            if (left := find_copy(played, heard, trails)) and left.is_mix:
                raise InputError(
                    "far is a mix that holds the microphone, at a level or a time that changes, so the voice cannot be "
                    "told from the echo; give a track that holds only what was played"
                )
        echoes, leak = _echoes_and_leak(played, heard, trails, mix, expected)
        if echoes:
            rest = part(progress, 0.6, 1)
            read_from = (far, mic) if full_rate else (played, heard)
            found = _follow_echo(
                far, played, heard, echoes, leak, read_from=read_from, rate=mic.rate, alone=alone, progress=rest
            )
        else:
            unmoved = not leak and shares_a_tone(played, heard)
            found = Survey(far, None, Alignment() if unmoved else SILENCED, _returned(leak))
    return replace(found, leak="mix" if mix else found.leak, copy=copy, peak=peak)


def _echoes_and_leak(
    played: Sketch, heard: Sketch, trails: list[Trail], mix: Copy | None, expected: int
) -> tuple[list[Trail], Trail | None]:
    echoes, leaks = sort_out(played, heard, trails, expected=expected)
    leaks = [trail for trail in leaks if len(trail) > 1]  # one cell may match by chance
    if mix:  # whatever is left of the microphone is a leak, found or not
        rest = Trail(np.array([0]), np.array([round(mix.lag_s * RATE)]), np.zeros(1))
        leaks += [trail for trail in echoes if abs(lead(rest, echo=trail)) < LEAST_LEAD] or [rest]
        echoes = [trail for trail in echoes if trail not in leaks]
    leak = joined(leaks) if leaks else None
    return chain(played, echoes) or faint_echo(played, heard, leak, expected=expected), leak


def _follow_echo(
    far: Sound,
    played: Sketch,
    heard: Sketch,
    echoes: list[Trail],
    leak: Trail | None,
    *,
    read_from: tuple[Sound, Sound],
    rate: int,
    alone: bool,
    progress: Progress,
) -> Survey:
    echo, pieces, searched = joined(echoes), cut_up(played, heard, echoes), read_from[0]
    if slipping := slips_often(echoes):
        pieces = follow_slips(played, heard, echoes, pieces)
    if leak and lead(leak, echo=echo) < -_SAME_ROOM:  # no leak can be later than the echo: this is a loop's repeat
        leak = None
    round_trip, kind = lead(leak, echo=echo) if leak else np.inf, _returned(leak)
    aim_s = float(np.clip(round_trip / 2 / RATE, _LEAST_AIM_S, AIMED_DELAY_S))  # so the leak is too early to cancel
    if leak and kind and aim_s < AIMED_DELAY_S:
        searched = Gated(searched, talking := far_is_talking(played, heard, leak=leak, echo=echo))
        if round_trip < _SAME_ROOM:
            far, kind = Gated(far, talking), "bleed"
    track = read_delays(far=searched, mic=read_from[1], pieces=pieces, reach_s=0, progress=progress)
    if not track or lead(as_trail(track, played), echo=echo) > min(SAME_LAG, round_trip / 2):  # it followed a leak
        track = fit_track((echo.starts + echo.lags + CELL / 2) / RATE, 1000 * echo.lags / RATE)
    if slipping:  # the pieces are too short for the readings to better them
        alignment = Alignment(moves=tuple(laid(piece, piece.later_s - aim_s) for piece in pieces))
    elif alone and not leak and is_within_reach(track):
        alignment = Alignment()
    else:
        alignment = plan_alignment(track, pieces, rate=rate, aim_s=aim_s, exact=not alone)
    return Survey(far, track, alignment, kind)


def _returned(leak: Trail | None) -> Leak | None:
    return "return" if leak and leak.weight >= SURE_WEIGHT else None
