"""Tells an echo from its opposite: the mic's own sound, come back in the far track.

That is what the far track holds when the other side has no canceller, or when the files are swapped. It matches the
mic just as an echo does, and cancelling it would remove the local voice. So when in doubt, a match is no echo.
"""

from collections.abc import Sequence

import numpy as np

from aec.align.path import learn_path, surplus_db
from aec.align.sketch import CELL, RATE, Sketch, loud_power
from aec.align.trails import SAME_LAG, Trail, joined, typical_drift
from aec.settings import MAX_DELAY_MS

_JUDGED_CELLS = 40
_FAINT = 0.1  # of the power of the far end's loud passages
_UNHEARD = 0.03  # of the power that an echo would have in the mic
_MOST_UNHEARD = 0.1  # of the far end's loud cells
_RINGING_DB = 4.0  # counts as much as 1 dB of surplus
_MOST_SURPLUS_DB = 1.5  # a noise gate on either side is no stronger evidence than this
_BACKWARD = -0.3  # the 44 real devices that were tried score from 0.6 up, but for one that gates its microphone
_CLEAR_RINGING_DB = 3.0
_CLEAN_SCORE = 12.0  # a track that holds a copy of the mic holds a clean one


def sort_out(far: Sketch, mic: Sketch, trails: Sequence[Trail], *, expected: int) -> tuple[list[Trail], list[Trail]]:
    """The trails that are echoes, and the others. Trails at one lag are judged together."""
    drift, claimed = typical_drift(trails), np.zeros(len(far.powers), bool)
    families: list[list[Trail]] = []
    last = -np.inf
    levels = [float(np.median(trail.lags - drift * trail.cells * CELL)) for trail in trails]
    for level, trail in sorted(zip(levels, trails, strict=True), key=lambda each: each[0]):
        if level - last > SAME_LAG:
            families.append([])
        families[-1].append(trail)
        claimed[trail.cells], last = True, level
    echoes: list[Trail] = []
    returns: list[Trail] = []
    for family in families:
        (echoes if _is_echo(far, mic, joined(family), claimed, expected) else returns).extend(family)
    return echoes, returns


def _is_echo(far: Sketch, mic: Sketch, trail: Trail, claimed: np.ndarray, expected: int) -> bool:
    trail = trail[trail.scores >= np.percentile(trail.scores, 90) / 2]  # the others hold mostly other sound
    best = trail[np.argsort(-trail.scores)[:_JUDGED_CELLS]]
    path = learn_path(far, mic, best, anchor=0)
    ringing_db, surplus = path.ringing_db, surplus_db(far, mic, best, path)
    direction = ringing_db / _RINGING_DB + np.clip(surplus, -_MOST_SURPLUS_DB, _MOST_SURPLUS_DB)
    proven = ringing_db > _CLEAR_RINGING_DB and direction > -_BACKWARD
    if loud_power(far.powers[trail.cells]) < _FAINT * far.loud:
        return proven
    if 0 <= trail.lags[0] - expected <= MAX_DELAY_MS * RATE // 1000:  # where an echo belongs, it takes proof to deny it
        return not (direction < _BACKWARD and ringing_db < 0 and np.median(best.scores) > _CLEAN_SCORE)
    return proven or (direction > _BACKWARD and _unheard_share(far, mic, trail, claimed) < _MOST_UNHEARD)


def _unheard_share(far: Sketch, mic: Sketch, trail: Trail, claimed: np.ndarray) -> float:
    """Of the far end's loud cells, the share that leave the mic too quiet for this trail to be their echo."""
    cells = np.arange(len(far.powers))
    starts = cells + np.interp(cells, trail.cells, trail.lags) / CELL
    heard = np.max(
        [np.interp(rounded(starts), np.arange(len(mic.powers)), mic.powers) for rounded in (np.floor, np.ceil)], 0
    )
    gain = np.median(heard[trail.cells] / far.powers[trail.cells])
    elsewhere = claimed & ((cells < trail.cells[0]) | (cells > trail.cells[-1]))  # found, at a lag of their own
    loud = (far.powers >= _FAINT * far.loud) & (starts >= 0) & (starts < len(mic.powers) - 1)
    return np.count_nonzero(loud & ~elsewhere & (heard < _UNHEARD * gain * far.powers)) / max(1, loud.sum())
