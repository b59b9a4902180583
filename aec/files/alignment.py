"""Where to move a far file, so that its echo stays within the canceller's reach for the whole recording.

The canceller follows a delay of up to a second. Two recorders may start seconds apart, and their clocks carry
them further apart by the hour. A move in mid-file costs a moment of echo, so steady drift is resampled away,
and the file is moved again only where the delay leaps out of reach.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aec.files.reading import BLOCK_FRAMES, AudioFile, Samples
from aec.measure import DelayTrack
from aec.measure.signals import StreamWindow

_LONGEST_DELAY_S = 0.98  # well within the canceller's reach
_MAX_FOLLOWED_DRIFT = 500e-6
_DRIFT_ROOM_S = 0.04  # the canceller follows drift by holding the far end back, which takes some delay to spend
_AIMED_DELAY_S = 0.06  # leaves room for sound that arrives before the strongest reflection
_SMALLEST_DRIFT = 20e-6  # less is not worth resampling for, which costs the top twentieth of the band
_OUTLIER_REACH = 2  # this many wrong readings in a row move nothing


@dataclass(frozen=True)
class Move:
    start_s: float  # on the mic's clock
    later_s: float  # how much later than recorded the far end sounds from then on


@dataclass(frozen=True)
class Alignment:
    """The far file is slowed by the fraction `drift`, then moved. The default leaves it alone."""

    drift: float = 0.0
    moves: tuple[Move, ...] = (Move(0.0, 0.0),)

    @property
    def changes_far(self) -> bool:
        return self != Alignment()

    def apply(self, far: AudioFile, *, rate: int, frames: int) -> Iterator[Samples]:
        """Yield the aligned far end at `rate`: `frames` frames in all, in blocks of any length."""
        starts = [min(frames, round(move.start_s * rate)) for move in self.moves]
        shifts = [round(move.later_s * rate) for move in self.moves]
        rewind = max(shifts) - min(shifts)
        chunks, history = far.blocks(rate=rate / (1 - self.drift)), StreamWindow()
        history.append(np.empty((0, far.channels), np.float32))
        for start, stop, shift in zip(starts, [*starts[1:], frames], shifts, strict=True):
            for first in range(start - shift, stop - shift, BLOCK_FRAMES):
                last = min(first + BLOCK_FRAMES, stop - shift)
                while history.end < last and (chunk := next(chunks, None)) is not None:
                    history.append(chunk)
                yield history.read(first, last)
                history.forget_before(last - rewind)


def plan_alignment(track: DelayTrack | None) -> Alignment:
    if track is None:
        return Alignment()
    times, delays = track.times_s, _without_outliers(track.delays_ms / 1000)
    drift = (track.drift_ppm or 0.0) * 1e-6
    if abs(drift) < _SMALLEST_DRIFT:
        drift = 0.0
    shortest = _DRIFT_ROOM_S if drift else 0.0
    if abs(drift) <= _MAX_FOLLOWED_DRIFT and shortest <= delays.min() and delays.max() <= _LONGEST_DELAY_S:
        return Alignment()
    return Alignment(drift, tuple(_moves(times, (delays - drift * times) / (1 - drift))))


def _moves(times: np.ndarray, delays: np.ndarray) -> Iterator[Move]:
    """One move for each longest run of readings that fits the canceller's reach."""
    first = 0
    while first < len(times):
        spread = np.maximum.accumulate(delays[first:]) - np.minimum.accumulate(delays[first:])
        stop = first + int(np.count_nonzero(spread <= _LONGEST_DELAY_S - _AIMED_DELAY_S))
        start_s = float(times[first - 1 : first + 1].mean()) if first else 0.0
        yield Move(start_s, float(delays[first:stop].min()) - _AIMED_DELAY_S)
        first = stop


def _without_outliers(delays: np.ndarray) -> np.ndarray:
    """A running median, which keeps real steps."""
    padded = np.pad(delays, _OUTLIER_REACH, mode="reflect")
    return np.median(sliding_window_view(padded, 2 * _OUTLIER_REACH + 1), axis=1)
