"""The last look before a pair is said to have no echo: for one that leaves no sure trail."""

import itertools
from collections.abc import Iterator

import numpy as np

from aec.align.direction import LEAST_LEAD, lead, sort_out
from aec.align.pieces import Piece
from aec.align.readings import read_delays
from aec.align.sketch import CELL, RATE, Sketch
from aec.align.trails import SAME_LAG, Trail, faint_trails
from aec.measure import DelayTrack
from aec.measure.correlation import CERTAIN
from aec.measure.signals import TINY, power
from aec.settings import MAX_DELAY_MS

_TONE_CELLS = 64


def faint_echo(far: Sketch, mic: Sketch, leak: Trail | None, *, expected: int) -> list[Trail]:
    """At most one trail, found by matching seconds of sound at a time."""
    for trail in itertools.chain(faint_trails(far, mic, expected=expected), _moving_echo(far, mic, expected)):
        if leak and (len(trail) == 1 or lead(leak, echo=trail) < LEAST_LEAD):
            continue
        if sort_out(far, mic, [trail], expected=expected)[0]:
            return [trail]
    return []


def _moving_echo(far: Sketch, mic: Sketch, expected: int) -> Iterator[Trail]:
    """Movement or drift blurs the match of a whole passage."""
    pieces = [Piece(-np.inf, np.inf, expected / RATE)]
    if track := read_delays(far=far, mic=mic, pieces=pieces, reach_s=MAX_DELAY_MS / 1000):
        found = as_trail(track, far)
        cuts = 1 + np.flatnonzero(np.abs(np.diff(found.lags)) > SAME_LAG)
        yield from sorted((found[each] for each in np.split(np.arange(len(found)), cuts)), key=len, reverse=True)


def as_trail(track: DelayTrack, far: Sketch) -> Trail:
    lags = np.rint(track.delays_ms * RATE / 1000).astype(int)
    cells = np.clip((track.times_s * RATE - lags) // CELL, 0, len(far.powers) - 1).astype(int)
    return Trail(cells, lags, np.full(len(lags), CERTAIN))


def shares_a_tone(far: Sketch, mic: Sketch) -> bool:
    """Whether most of the mic is a steady tone of the far end. Such an echo matches at every period, and has no lag."""
    if len(starts := CELL * np.unique(np.linspace(0, len(mic.powers), _TONE_CELLS, endpoint=False).astype(int))) < 2:
        return False
    played, heard = (
        np.fft.rfft([np.hanning(CELL) * each.plain(start, start + CELL) for start in starts])[:, 3:]
        for each in (far, mic)
    )
    cross = heard * played.conj()
    steadiness = power((cross / (np.abs(cross) + TINY)).mean(axis=0)) - 1 / len(starts)  # chance gives that much
    return bool(np.average(steadiness, weights=power(heard).sum(axis=0) + TINY) > 0.5)
