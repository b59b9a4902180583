"""Every stretch of the far end that can be found again in the mic, whatever lies between them.

Each cell of far sound is looked for in the mic, unless it has been found already. From a find, the match is
followed cell by cell in both directions for as long as it lasts. That is a trail. Lags are in the sketches' samples.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from aec.align.sketch import CELL, RATE, Sketch
from aec.measure.correlation import CERTAIN, correlate
from aec.measure.signals import spectrum
from aec.progress import Progress
from aec.settings import MAX_APART_S

SAME_LAG = RATE * 30 // 1000  # one echo's strongest arrival may hop this far between reflections
SURE_WEIGHT = 20.0  # two voices of one pitch can match for a syllable, far better than noise would
_BLOCK = 16 * CELL  # of lags in one step of a search
_SEARCH_FFT = 73_728  # a fast length that holds a block and two cells
_MAX_DRIFT = 1e-3
_DRIFT_CELLS = 16
_HEARD = 5.0  # deviations, for a match near a lag that is already known
_UNHEARD_CELLS = 6  # of far sound in a row end a trail
_RIVAL = 0.8  # a looped far end matches at several lags; of those this close to the best, the nearest is tried
_LEAST_CHANCE = 0.1  # of the chance level between two busy sketches: a mic that is all but silent proves nothing
_LEAST_WEIGHT = 9.0
_PASSAGE_CELLS, _MOST_PASSAGES = 16, 16
_FAINT, _FAINT_REACH = 7.5, 32 * RATE  # deviations of a whole passage, and how far it is looked for
_RAREST_NEAR, _RAREST_WIDE = 8, 128  # after many vain searches, only one cell in so many is looked for


@dataclass(frozen=True, eq=False)
class Trail:
    """Cells of the far end, in order, and for each how late and how surely the mic repeats it."""

    cells: np.ndarray
    lags: np.ndarray
    scores: np.ndarray

    def __getitem__(self, part: slice | np.ndarray) -> "Trail":
        return Trail(self.cells[part], self.lags[part], self.scores[part])

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def starts(self) -> np.ndarray:
        return self.cells * CELL

    @property
    def weight(self) -> float:
        """The whole match, in deviations."""
        return float(np.linalg.norm(self.scores))


_NO_TRAIL = Trail(np.empty(0, int), np.empty(0, int), np.empty(0))


def joined(trails: Sequence[Trail]) -> Trail:
    whole = Trail(*(np.concatenate([getattr(trail, name) for trail in trails]) for name in ("cells", "lags", "scores")))
    return whole[np.argsort(whole.cells, kind="stable")]


def typical_drift(trails: Sequence[Trail]) -> float:
    """How fast the lag grows along the trails; zero if none is long enough to tell."""
    ahead, behind = np.s_[_DRIFT_CELLS:], np.s_[:-_DRIFT_CELLS]
    slopes = [(each.lags[ahead] - each.lags[behind]) / (each.cells[ahead] - each.cells[behind]) for each in trails]
    per_cell = np.concatenate([[], *slopes])
    return float(np.clip(np.median(per_cell) / CELL, -_MAX_DRIFT, _MAX_DRIFT)) if len(per_cell) else 0.0


def find_trails(far: Sketch, mic: Sketch, *, expected: int, progress: Progress) -> list[Trail]:
    """The search starts around the lag `expected`, and goes on around each trail's last."""
    trails: list[Trail] = []
    known: dict[int, list[int]] = defaultdict(list)  # each cell's lags
    unfound = far.audible.copy()
    vain = {True: 0, False: 0}  # searches since the last good find: for sound outside every trail, and for the rest
    for cell in map(int, np.flatnonzero(far.audible)):
        progress(cell / len(unfound))
        if not unfound[cell]:
            continue
        lost = bool(far.sounding[cell]) and cell not in known
        vain[lost] += 1
        if not _is_due(vain[lost], _RAREST_NEAR, patience=8):
            continue
        sought = far.white(cell * CELL, (cell + 1 + unfound[cell + 1 : cell + 2].sum()) * CELL)
        wide = lost and _is_due(vain[lost], _RAREST_WIDE, patience=2)
        trail = _NO_TRAIL
        for found in _search(sought, mic, cell * CELL + expected, reach=MAX_APART_S * RATE * wide):
            trail = max(trail, _follow(far, mic, cell, found - cell * CELL, known), key=lambda each: each.weight)
            if trail.weight >= SURE_WEIGHT:
                break
        if trail.weight < _LEAST_WEIGHT:
            continue
        trails.append(trail)
        for each, lag in zip(trail.cells, trail.lags, strict=True):
            known[each].append(lag)
        unfound[trail.cells[trail.scores >= CERTAIN]] = False
        vain[lost] -= 1
        if trail.weight >= SURE_WEIGHT:
            expected, vain[lost] = int(trail.lags[-1]), 0
    return trails


def _is_due(count: int, rarest: int, *, patience: int) -> bool:
    """True `patience` times running, and then half as often each time that the count has doubled."""
    return count % min(rarest, 1 << ((count - 1) // patience).bit_length()) == 0


def faint_trails(far: Sketch, mic: Sketch, *, expected: int) -> Iterator[Trail]:
    """Matches that no one cell shows, but a passage of several seconds does."""
    sounding = np.flatnonzero(far.sounding)
    passages = np.unique(sounding // (_PASSAGE_CELLS // 2))
    for first in passages[:: 1 + len(passages) // _MOST_PASSAGES] * (_PASSAGE_CELLS // 2):
        cells, start = sounding[(first <= sounding) & (sounding < first + _PASSAGE_CELLS)], int(first * CELL)
        sought = far.white(start, start + _PASSAGE_CELLS * CELL)
        for found in itertools.islice(_search(sought, mic, start + expected, reach=_FAINT_REACH, least=_FAINT), 1):
            yield Trail(cells, np.full(len(cells), found - start), np.full(len(cells), CERTAIN))


def _search(sought: np.ndarray, mic: Sketch, centre: int, *, reach: int, least: float = CERTAIN) -> Iterator[int]:
    """Places where the mic seems to repeat `sought`, from `centre` outward."""
    size = _SEARCH_FFT if len(sought) <= 2 * CELL else 2 * _SEARCH_FFT
    pattern, steps = spectrum(sought, size).conj(), -(-reach // _BLOCK)
    for step in sorted(range(-steps, steps + 1), key=abs):
        first = centre + step * _BLOCK - _BLOCK // 2
        if -_BLOCK - len(sought) < first < mic.frames:
            heard = spectrum(mic.white(first, first + size), size)
            scores = _scores(np.fft.irfft(heard * pattern)[:_BLOCK], sought)
            if scores.max() >= least:
                rivals = first + np.flatnonzero(scores >= _RIVAL * scores.max())
                yield int(rivals[np.abs(rivals - centre).argmin()])


def _follow(far: Sketch, mic: Sketch, cell: int, lag: int, known: dict[int, list[int]]) -> Trail:
    earlier = list(_readings(far, mic, range(cell - 1, -1, -1), lag, known))
    readings = [*reversed(earlier), *_readings(far, mic, range(cell, len(far.powers)), lag, known)]
    cells, lags, scores = np.reshape(readings, (-1, 3)).T
    least = max(CERTAIN, np.median(scores) / 2) if readings else CERTAIN
    sure = np.flatnonzero(scores >= least)  # a doubtful reading at either end would misplace a cut
    return Trail(cells.astype(int), lags.astype(int), scores)[slice(sure[0], sure[-1] + 1) if len(sure) else slice(0)]


def _readings(
    far: Sketch, mic: Sketch, cells: range, lag: int, known: dict[int, list[int]]
) -> Iterator[tuple[int, int, float]]:
    """Yield `(cell, lag, score)` until the match is lost, or runs into another trail at the same lag."""
    last, unheard = cells.start, 0
    for cell in filter(far.audible.__getitem__, cells):
        if unheard == _UNHEARD_CELLS or any(abs(lag - other) <= SAME_LAG for other in known.get(cell, ())):
            return
        sought, first = far.white(cell * CELL, (cell + 1) * CELL), cell * CELL + lag - CELL // 2
        correlation = correlate(mic.white(first, first + 2 * CELL - 1), sought)
        reach = min(CELL // 4, SAME_LAG + round(_MAX_DRIFT * abs(cell - last) * CELL))
        scores = _scores(correlation, sought)[CELL // 2 - reach : CELL // 2 + reach + 1]
        unheard += far.sounding[cell]
        if scores.max() >= (_HEARD if far.sounding[cell] else CERTAIN):
            last, unheard, lag = cell, 0, lag + int(scores.argmax()) - reach
            yield cell, lag, float(scores.max())


def _scores(correlation: np.ndarray, sought: np.ndarray) -> np.ndarray:
    """In deviations of the lags around: tones and hum match at every period, which raises the level of chance."""
    spans = correlation.reshape(-1, CELL)
    chance = np.einsum("ij,ij->i", spans, spans) / CELL + _LEAST_CHANCE**2 * (sought @ sought) + 1
    return (np.abs(spans) / np.sqrt(chance)[:, None]).ravel()
