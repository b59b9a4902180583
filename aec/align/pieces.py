"""From trails that may contradict each other to pieces of the far end, each of which sounded without a break."""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aec.align.path import AFTER, BEFORE, learn_path
from aec.align.sketch import CELL, RATE, Sketch
from aec.align.trails import SAME_LAG, SURE_WEIGHT, Trail, joined, typical_drift
from aec.convolution import convolved

_EDGE_CELLS = 24  # next to a cut, that teach the path there
_LONGEST_DOUBT = 30 * RATE  # samples in which a cut is sought


@dataclass(frozen=True)
class Piece:
    """Times are on the far end's clock. From piece to piece, `later_s` takes up the jumps, but not the drift."""

    start_s: float
    stop_s: float
    later_s: float


def chain(far: Sketch, trails: Sequence[Trail]) -> list[Trail]:
    """The trails, cut down to those that run forward in both files. A lag that explains more sound goes first.

    So of a looped sound's repeats, the one wins that explains what follows the loop as well.
    """
    kept: list[Trail] = []
    explained = np.array([np.sqrt(far.powers[trail.cells]) @ trail.scores for trail in trails])
    lags = np.array([np.median(trail.lags) for trail in trails])
    at_their_lag = np.array([explained[np.abs(lags - lag) <= SAME_LAG].sum() for lag in lags])
    for trail in (trails[index] for index in np.lexsort([explained, at_their_lag])[::-1]):
        gaps = np.searchsorted([each.cells[0] for each in kept], trail.cells)
        for gap in np.unique(gaps)[::-1]:
            part = trail[gaps == gap]
            for before in kept[max(0, gap - 1) : gap]:
                part = part[(part.cells > before.cells[-1]) & (_heard_at(part) > _heard_at(before)[-1])]
            for after in kept[gap : gap + 1]:
                part = part[(part.cells < after.cells[0]) & (_heard_at(part) < _heard_at(after)[0])]
            if len(part):
                bisect.insort(kept, part, key=lambda each: each.cells[0])
    return _without_strays(far, _merged(kept))


def cut_up(far: Sketch, mic: Sketch, trails: Sequence[Trail]) -> list[Piece]:
    """One piece for each trail of a chain."""
    drift, start_s, later_s = typical_drift(trails), -np.inf, float(trails[0].lags[0]) / RATE
    pieces = []
    for before, after in itertools.pairwise(trails):
        jump = round(_jump(before, after, drift))
        cut = _cut(far, mic, before, after, skipped=max(0, -jump))
        pieces.append(Piece(start_s, cut / RATE, later_s))
        start_s, later_s = (cut + max(0, -jump)) / RATE, later_s + jump / RATE
    return [*pieces, Piece(start_s, np.inf, later_s)]


def _heard_at(trail: Trail) -> np.ndarray:
    return trail.starts + trail.lags


def _jump(before: Trail, after: Trail, drift: float) -> float:
    return after.lags[0] - before.lags[-1] - drift * (after.cells[0] - before.cells[-1]) * CELL


def _merged(trails: list[Trail]) -> list[Trail]:
    """Neighbours with no jump between them are one trail."""
    drift, runs = typical_drift(trails), [trails[:1]]
    for before, after in itertools.pairwise(trails):
        if abs(_jump(before, after, drift)) > SAME_LAG:
            runs.append([])
        runs[-1].append(after)
    return [joined(run) for run in runs if run]


def _without_strays(far: Sketch, trails: list[Trail]) -> list[Trail]:
    """A slight trail may be chance. It counts only as one step of a far end that lacks its silences."""
    sure = [index for index, trail in enumerate(trails) if trail.weight >= SURE_WEIGHT]

    def fits(index: int, trail: Trail) -> bool:
        place = bisect.bisect(sure, index)
        first, last = not far.sounding[: trail.cells[0]].any(), not far.sounding[trail.cells[-1] + 2 :].any()
        rises = trail.lags[0] > trails[sure[place - 1]].lags[-1] if place else first
        return bool(rises and (trail.lags[-1] < trails[sure[place]].lags[0] if place < len(sure) else last))

    return _merged([trail for index, trail in enumerate(trails) if index in sure or (sure and fits(index, trail))])


def _cut(far: Sketch, mic: Sketch, before: Trail, after: Trail, *, skipped: int) -> int:
    """The far sample at which `before` ends, so that it and `after`, `skipped` samples on, explain the most echo."""
    stop = (after.cells[0] + 1) * CELL - skipped
    start = min(max(before.cells[-1] * CELL, stop - _LONGEST_DOUBT), stop - CELL)
    edges = before[::-1][:_EDGE_CELLS], after[:_EDGE_CELLS]
    ending, beginning = (learn_path(far, mic, edge.starts, edge.lags).response() for edge in edges)
    kept = _gains(far, mic, ending, start, stop, before.lags[-1], backward=False)
    passed_on = _gains(far, mic, beginning, start + skipped, stop + skipped, after.lags[0], backward=True)
    return int(start + np.argmax(np.cumsum(kept - passed_on)))


def _gains(
    far: Sketch, mic: Sketch, response: np.ndarray, start: int, stop: int, lag: int, *, backward: bool
) -> np.ndarray:
    """How much less of the mic is left once each far sample x[n] has joined those before it, or after it.

    With r the mic filtered by the reversed response and R its autocorrelation, that is
    x[n] (2 r[n] - R[0] x[n] - 2 Σ R[k] x[n ∓ k]). Both signals are differenced, or the bass alone would count.
    """
    taps, count = BEFORE + AFTER, stop - start
    played = np.diff(far.plain(start - taps - 1, stop + taps).astype(float))
    heard = np.diff(mic.plain(start + lag - BEFORE - 1, stop + lag + AFTER).astype(float))
    matched = convolved(heard, response[::-1])[taps - 1 :][:count]
    ringing = convolved(response, response[::-1])[taps - 1 :] * np.r_[0.5, np.ones(taps - 1)]
    known = convolved(played[::-1], ringing)[: len(played)][::-1] if backward else convolved(played, ringing)
    return 2 * played[taps:-taps] * (matched - known[taps:][:count])
