"""Tells an echo from a leak: the mic's own sound, found again in the far track.

A leak is a voice that the other side sent back, or that a second microphone heard; swapped files look the same. It
matches the mic just as an echo does, and cancelling it would remove the local voice. So each match is tried both ways,
as far's echo in the mic and as the mic's in far. The wrong way predicts sound where the recording has none, and its
room rings before a sound instead of after it.
"""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from aec.align.path import learn_path
from aec.align.sketch import CELL, RATE, STEP, Sketch
from aec.align.trails import SAME_LAG, SURE_WEIGHT, Trail, joined, typical_drift
from aec.measure.signals import TINY, decibels
from aec.settings import MAX_DELAY_MS

LEAST_LEAD = RATE // 2_000  # sound takes this long between two microphones and back
_JUDGED_CELLS = 40
_DOUBT_DB = 2.0  # evidence under this is unclear. A match that lies where an echo belongs gets the benefit
_HOPS = 6
_CLOSER_DB = 12.0  # a talker is louder in their own microphone, against the other, by more than this


def sort_out(far: Sketch, mic: Sketch, trails: Sequence[Trail], *, expected: int) -> tuple[list[Trail], list[Trail]]:
    """The trails that are echoes, and the leaks. Trails at one lag are judged together."""
    echoes: list[Trail] = []
    leaks: list[Trail] = []
    unclaimed = np.ones(len(far.powers), bool)
    for trail in trails:
        unclaimed[trail.cells] = False
    for family in _families(trails):
        whole, in_play = joined(family), unclaimed.copy()  # far sound before and after may have a lag of its own
        in_play[whole.cells[0] : whole.cells[-1] + 1] = True
        evidence_db = functools.partial(_evidence_db, far, mic, np.flatnonzero(in_play))
        if both := _both_ways(far, mic, whole, evidence_db):
            leaks.append(both[0])
            echoes.append(both[1])
        else:
            belongs = 0 <= np.median(whole.lags) - expected <= MAX_DELAY_MS * RATE // 1000
            (echoes if evidence_db(whole) + _DOUBT_DB * belongs > 0 else leaks).extend(family)
    return echoes, leaks


def lead(leak: Trail, *, echo: Trail) -> float:
    """The samples by which a leak's lag is less than the echo's: the way from the mic to the far track and back."""
    return float(np.median(np.interp(leak.cells, echo.cells, echo.lags) - leak.lags))


def level_of(sketch: Sketch, starts: np.ndarray) -> np.ndarray:
    """The power of a cell's length of sound from each of `starts` on."""
    sums = np.cumsum(np.r_[0, sketch.levels], dtype=float)
    before, after = (np.interp(edges / STEP, np.arange(len(sums)), sums) for edges in (starts, starts + CELL))
    return (after - before) * STEP / CELL


def _families(trails: Sequence[Trail]) -> Iterator[list[Trail]]:
    drift = typical_drift(trails)
    lags = np.array([np.median(trail.lags - drift * trail.starts) for trail in trails])
    order = np.argsort(lags)
    for members in np.split(order, 1 + np.flatnonzero(np.diff(lags[order]) > SAME_LAG)) if trails else ():
        yield [trails[index] for index in members]


def _both_ways(
    far: Sketch, mic: Sketch, trail: Trail, evidence_db: Callable[[Trail], float]
) -> tuple[Trail, Trail] | None:
    """The leak and the echo, if `trail` is of two microphones in one room, which match both ways at nearly one lag.

    Where the mic's own talker prevails, the mic is both the earlier and the louder.
    """
    ratios_db = decibels(level_of(mic, trail.starts + trail.lags) / (level_of(far, trail.starts) + TINY))
    low, high = np.percentile(ratios_db, [10, 90])
    own, others = trail[ratios_db > high - (high - low) / 3], trail[ratios_db <= low + (high - low) / 3]
    if high - low < _CLOSER_DB or own.weight < SURE_WEIGHT or lead(own, echo=others) < LEAST_LEAD:
        return None
    # Talkers who are never alone blur the evidence. But nothing else hops to and fro, in step with the levels.
    early = trail.lags < (np.median(own.lags) + np.median(others.lags)) / 2
    alternates = np.count_nonzero(np.diff(early)) >= _HOPS and early[np.isin(trail.cells, own.cells)].mean() > 0.75
    needed_db = -_DOUBT_DB if alternates else _DOUBT_DB
    return (own, others) if evidence_db(own) < -needed_db and evidence_db(others) > needed_db else None


def _evidence_db(far: Sketch, mic: Sketch, far_cells: np.ndarray, trail: Trail) -> float:
    """Positive for an echo, and negative for a leak."""
    best = trail[np.argsort(-trail.scores)[:_JUDGED_CELLS]]
    best = best[best.scores >= np.percentile(trail.scores, 90) / 2]  # the others hold mostly other sound
    forward = learn_path(far, mic, best.starts, best.lags)
    backward = learn_path(mic, far, best.starts + best.lags, -best.lags)
    played_at, heard_at = CELL * far_cells, CELL * np.arange(len(mic.powers))
    echo_at = played_at + np.interp(played_at, trail.starts, trail.lags)
    leak_at = heard_at - np.interp(heard_at, trail.starts + trail.lags, trail.lags)
    as_echo = _invented_db(forward.gain * far.powers[far_cells], mic, echo_at)
    as_leak = _invented_db(backward.gain * mic.powers, far, leak_at)
    return forward.ringing_db + as_leak - as_echo


def _invented_db(predicted: np.ndarray, sketch: Sketch, starts: np.ndarray) -> float:
    """By how much `sketch` would have to be louder, to hold the `predicted` powers in the cells from `starts` on."""
    inside = (starts > -CELL / 2) & (starts < sketch.frames - CELL / 2)
    held = level_of(sketch, starts[inside])
    return float(decibels((np.maximum(held, predicted[inside]).sum() + TINY) / (held.sum() + TINY)))
