"""Where to move a far file, so that its echo stays within the canceller's reach for the whole recording.

A pair that is within reach already is left alone. Otherwise steady drift is resampled away, and each piece of the far
end is laid so that its echo is just as late as the last one's, to the sample: the canceller notices no cut.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aec.align.pieces import Piece
from aec.measure import DelayTrack
from aec.measure.signals import StreamWindow
from aec.sound import BLOCK_FRAMES, Samples, Sound, silence

AIMED_DELAY_S = 0.06  # leaves room for sound that arrives before the strongest reflection
_LONGEST_DELAY_S = 0.98  # well within the canceller's reach
_MAX_FOLLOWED_DRIFT = 500e-6
_DRIFT_ROOM_S = 0.04  # the canceller follows drift by holding the far end back, which takes some delay to spend
_SMALLEST_DRIFT = 20e-6  # less is not worth resampling for, which costs the top twentieth of the band
_OUTLIER_REACH = 2  # this many wrong readings in a row move nothing
_EDGE_READINGS = 5


@dataclass(frozen=True)
class Move:
    start_s: float  # on the mic's clock
    later_s: float  # how much later than recorded the far end sounds from then on,
    stop_s: float = math.inf  # until the next move, or until it falls silent here


@dataclass(frozen=True)
class Alignment:
    """The far file is slowed by the fraction `drift`, then moved. The default leaves it alone."""

    drift: float = 0.0
    moves: tuple[Move, ...] = (Move(0.0, 0.0),)

    @property
    def changes_far(self) -> bool:
        return self != Alignment()

    def apply(self, far: Sound, *, rate: int, frames: int) -> Iterator[Samples]:
        """Yield the aligned far end at `rate`: `frames` frames in all, in blocks of any length."""
        starts = np.maximum.accumulate([round(np.clip(move.start_s * rate, 0, frames)) for move in self.moves])
        shifts = np.array([round(move.later_s * rate) for move in self.moves])
        needed_later = [*np.minimum.accumulate((starts - shifts)[::-1])[-2::-1], math.inf]
        chunks, window = far.blocks(rate=rate / (1 - self.drift)), StreamWindow()
        window.append(np.empty((0, far.channels), np.float32))
        yield from silence(starts[0], far.channels)
        for move, start, end, shift, needed in zip(
            self.moves, starts, [*starts[1:], frames], shifts, needed_later, strict=True
        ):
            stop = round(np.clip(move.stop_s * rate, start, end))
            for first in range(start - shift, stop - shift, BLOCK_FRAMES):
                last = min(first + BLOCK_FRAMES, stop - shift)
                while window.end < last and (chunk := next(chunks, None)) is not None:
                    window.append(chunk)
                    window.forget_before(int(min(first, needed)))
                yield window.read(first, last)
            yield from silence(end - stop, far.channels)


SILENCED = Alignment(moves=(Move(0.0, 0.0, 0.0),))


def laid(piece: Piece, later_s: float, drift: float = 0.0) -> Move:
    return Move(max(0.0, piece.start_s / (1 - drift) + later_s), later_s, piece.stop_s / (1 - drift) + later_s)


def is_within_reach(track: DelayTrack) -> bool:
    delays, drift = _without_outliers(track.delays_ms / 1000), abs(track.drift_ppm or 0.0) * 1e-6
    shortest = _DRIFT_ROOM_S if drift >= _SMALLEST_DRIFT else 0.0
    return bool(drift <= _MAX_FOLLOWED_DRIFT and shortest <= delays.min() and delays.max() <= _LONGEST_DELAY_S)


def plan_alignment(
    track: DelayTrack, pieces: Sequence[Piece], *, rate: int, aim_s: float = AIMED_DELAY_S, exact: bool = False
) -> Alignment:
    """`exact` takes out even a small drift, as far files that share a canceller need."""
    drift = (track.drift_ppm or 0.0) * 1e-6
    if abs(drift) < _SMALLEST_DRIFT and not exact:
        drift = 0.0
    played_s = track.times_s - track.delays_ms / 1000
    levels = (track.delays_ms / 1000 - drift * track.times_s) / (1 - drift)
    moves: list[Move] = []
    left_s = math.nan  # the delay that the last move leaves at its end
    shift_s = levels[0] - aim_s - pieces[max(0, np.searchsorted([p.start_s for p in pieces], played_s[0]) - 1)].later_s
    for piece in pieces:
        inside = (piece.start_s <= played_s) & (played_s < piece.stop_s)
        if not inside.any():  # too short for a reading
            moves.append(laid(piece, piece.later_s + shift_s, drift))
            continue
        times, delays = track.times_s[inside], _without_outliers(levels[inside])
        for run in _runs(delays, _LONGEST_DELAY_S - aim_s):
            later_s = float(np.median(delays[run][:_EDGE_READINGS])) - left_s
            if not (aim_s / 2 <= delays[run].min() - later_s and delays[run].max() - later_s <= _LONGEST_DELAY_S):
                later_s = float(delays[run].min()) - aim_s
            later_s = round(later_s * rate) / rate
            move = laid(piece, later_s, drift)
            start_s = float(times[run.start - 1 : run.start + 1].mean()) if run.start else move.start_s
            moves.append(Move(start_s, later_s, move.stop_s))
            left_s, shift_s = float(np.median(delays[run][-_EDGE_READINGS:])) - later_s, later_s - piece.later_s
    return Alignment(drift, tuple(moves))


def _runs(delays: np.ndarray, widest: float) -> Iterator[slice]:
    """The longest runs of readings that lie within `widest` of each other."""
    first = 0
    while first < len(delays):
        spread = np.maximum.accumulate(delays[first:]) - np.minimum.accumulate(delays[first:])
        yield slice(first, first := first + int(np.count_nonzero(spread <= widest)))


def _without_outliers(delays: np.ndarray) -> np.ndarray:
    """A running median, which keeps real steps."""
    padded = np.pad(delays, _OUTLIER_REACH, mode="reflect")
    return np.median(sliding_window_view(padded, 2 * _OUTLIER_REACH + 1), axis=1)
