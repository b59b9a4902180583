"""A far end that loses a few samples many times a second, because its recorder drops every silence however short.

No filter can follow that, so each slip is found and put back. The room is taken out of the mic, which leaves a noisy
copy of what was played. Each frame of the far end is correlated with that at every lag, and Viterbi's method picks the
best run of lags that only grows. A better run gives a better room, so the two are refined in turn.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aec.align.pieces import Piece
from aec.align.sketch import CELL, RATE, Sketch
from aec.align.trails import Trail
from aec.convolution import convolved
from aec.measure.signals import TINY, moving_sum, power, sine_window, spectra

_FRAME = RATE // 100
_FINE = 2  # lags to a sample of the sketch
_CHUNK = 4 * CELL  # of the far end in one search
_MARGIN = 15  # frames on either side of a chunk, since a run's ends are free to stray
_OVERLAP = 2 * CELL
_SLACK = RATE // 12  # by which a lag may differ from the trail's
_STEP_COST, _LEAP_COST, _BACK_COST = 0.1, 0.3, 0.6  # in frames of perfect correlation; only drift leads back
_ROOM_FFT, _SMOOTHING_BINS = 2_048, 16
_TEACHERS = 1, 1, 2, 2, 4, 4, 8, 8, 12  # chunks in each round: with no room known, each follows its own reflection
_SLIP, _SLIPPING_SHARE, _LEAST_SLIPS = 6, 0.25, 5  # samples from cell to cell, more than drift gives; how many must

Filters = tuple[np.ndarray, np.ndarray]  # spectra that make the far end and the mic alike, and white


class _Chunk(NamedTuple):
    start: int
    stop: int
    least_lag: int
    most_lag: int
    weight: float


def slips_often(trails: Sequence[Trail]) -> bool:
    """Hops between reflections go both ways, and slips only one."""
    steps = np.concatenate([[], *(np.diff(trail.lags) / np.diff(trail.cells).clip(1) for trail in trails)])
    surplus = np.count_nonzero(steps >= _SLIP) - 2 * np.count_nonzero(steps <= -_SLIP)
    return bool(surplus >= max(_LEAST_SLIPS, _SLIPPING_SHARE * len(steps)))


def follow_slips(far: Sketch, mic: Sketch, trails: Sequence[Trail], pieces: Sequence[Piece]) -> list[Piece]:
    """Cut the piece of each trail wherever it slips. Each new piece's `later_s` is the whole delay of its echo."""
    groups = [list(_chunks(far, trail, piece)) for trail, piece in zip(trails, pieces, strict=True)]
    teachers = sorted(itertools.chain(*groups), key=lambda chunk: -chunk.weight)
    room = _first_room(far, mic, teachers[: _TEACHERS[-1]])
    for count in _TEACHERS:
        room = _learn_room(far, mic, [(chunk.start, _run(far, mic, room, chunk)[0]) for chunk in teachers[:count]])
    lags, scores, end = *np.zeros((2, -(-far.frames // _FRAME))), 0
    for group in groups:  # each reaches back into the last, and takes over where that explains the most
        first = group[0].start // _FRAME
        new_lags, new_scores = np.hstack([_run(far, mic, room, chunk) for chunk in group])
        lags[end:first] = new_lags[0]
        shared = max(0, min(end - first, len(new_lags)))
        cut = int(np.cumsum(np.r_[0, scores[first : first + shared] - new_scores[:shared]]).argmax())
        end = first + len(new_lags)
        lags[first + cut : end], scores[first + cut : end] = new_lags[cut:], new_scores[cut:]
    lags[end:] = lags[end - 1]
    slips = 1 + np.flatnonzero(np.diff(lags))
    edges = itertools.pairwise([-np.inf, *(slips * _FRAME / RATE), np.inf])
    return [Piece(*span, lag / _FINE / RATE) for span, lag in zip(edges, lags[[0, *slips]], strict=True)]


def _chunks(far: Sketch, trail: Trail, piece: Piece) -> Iterator[_Chunk]:
    """They cover the piece and a little more, since a trail that slips gives only a rough cut."""
    bounds = np.clip([piece.start_s * RATE - _OVERLAP, piece.stop_s * RATE + _OVERLAP], 0, far.frames) / _FRAME
    first, last = int(bounds[0]), max(int(bounds[0]) + 1, int(bounds[1]))
    edges = np.linspace(first, last, 2 + (last - first - 1) * _FRAME // _CHUNK).astype(int) * _FRAME
    for start, stop in itertools.pairwise(edges.tolist()):
        before, after = np.searchsorted(trail.cells, [start // CELL, stop // CELL])
        lags = trail.lags[max(0, before - 1) : after + 2]
        yield _Chunk(start, stop, int(lags.min()) - _SLACK, int(lags.max()) + _SLACK, trail[before:after].weight)


def _first_room(far: Sketch, mic: Sketch, chunks: Sequence[_Chunk]) -> Filters:
    """Nothing is known of the room's phase yet."""
    played = np.concatenate([_spectra(far.plain(start, start + _CHUNK)) for start, *_ in chunks])
    heard = np.concatenate([_spectra(mic.plain(start + lag, start + lag + _CHUNK)) for start, _, lag, *_ in chunks])
    return _whitener(played), _whitener(heard)


def _learn_room(far: Sketch, mic: Sketch, runs: Sequence[tuple[int, np.ndarray]]) -> Filters:
    played_parts, heard_parts = [], []
    for start, lags in runs:
        shifts = np.repeat(lags - lags[0] // _FINE * _FINE, _FRAME * _FINE).clip(0)
        laid = np.zeros(_FINE * (len(shifts) // _FINE + shifts.max() + _ROOM_FFT))
        laid[np.arange(len(shifts)) + shifts] = _finer(far.plain(start, start + len(lags) * _FRAME))
        heard = mic.plain(first := start + lags[0] // _FINE, first + len(laid) // _FINE)
        heard[(len(shifts) + shifts.max()) // _FINE :] = 0
        played_parts.append(_spectra(laid[::_FINE]))
        heard_parts.append(_spectra(heard))
    played, heard = np.concatenate(played_parts), np.concatenate(heard_parts)
    weights = 1 / np.sqrt(power(heard).sum(axis=1, keepdims=True) + TINY)  # double talk counts for less
    cross, heard_power = (weights * played * heard.conj()).sum(axis=0), (weights * power(heard)).sum(axis=0)
    whitener = _whitener(played)
    return whitener, whitener * cross / (heard_power + TINY)


def _run(far: Sketch, mic: Sketch, room: Filters, chunk: _Chunk) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's fine lag, and its correlation there."""
    start, stop, least, most = (
        chunk.start - _MARGIN * _FRAME,
        chunk.stop + _MARGIN * _FRAME,
        chunk.least_lag,
        chunk.most_lag,
    )
    frames, span = (stop - start) // _FRAME, most - least
    played = _filtered(far, room[0], start, stop).reshape(frames, _FRAME)
    heard = _filtered(mic, room[1], start + least, stop + most)
    windows = np.lib.stride_tricks.sliding_window_view(heard, span + _FRAME)[::_FRAME]
    size = 1 << (span + _FRAME).bit_length()
    products = np.fft.irfft(np.fft.rfft(windows, size) * np.fft.rfft(played, size).conj(), _FINE * size)
    energies = np.cumsum(np.square(windows, dtype=float), axis=1)
    energies = np.repeat(energies[:, _FRAME:] - energies[:, :-_FRAME], _FINE, axis=1)
    scale = np.sqrt((energies + 1e-6 * energies.mean()) * np.square(played).sum(axis=1, keepdims=True) + TINY**2)
    run = _best_run(scores := _FINE * products[:, : _FINE * span] / scale)
    return _FINE * least + run[_MARGIN:-_MARGIN], scores[np.arange(frames), run][_MARGIN:-_MARGIN]


def _best_run(scores: np.ndarray) -> np.ndarray:
    totals = np.empty_like(scores)
    totals[0] = scores[0]
    for frame in range(1, len(scores)):
        last = totals[frame - 1]
        best = np.maximum(last, np.maximum.accumulate(last) - _LEAP_COST)
        np.maximum(best[1:], last[:-1] - _STEP_COST, out=best[1:])
        np.maximum(best[:-1], last[1:] - _BACK_COST, out=best[:-1])
        totals[frame] = best + scores[frame]
    run = [int(totals[-1].argmax())]
    for last in totals[-2::-1]:
        costs = np.r_[np.full(run[-1], _LEAP_COST), 0, _BACK_COST][: len(last)]
        costs[max(0, run[-1] - 1) : run[-1]] = _STEP_COST
        run.append(int((last[: len(costs)] - costs).argmax()))
    return np.array(run[::-1])


def _spectra(signal: np.ndarray) -> np.ndarray:
    return spectra(signal, np.arange(0, len(signal) - _ROOM_FFT + 1, _ROOM_FFT // 4), sine_window(_ROOM_FFT))


def _whitener(frames: np.ndarray) -> np.ndarray:
    powers = moving_sum(power(frames).mean(axis=0), _SMOOTHING_BINS)
    return 1 / np.sqrt(powers + 1e-3 * powers.mean() + TINY)


def _filtered(sketch: Sketch, spectrum: np.ndarray, start: int, stop: int) -> np.ndarray:
    response = np.fft.fftshift(np.fft.irfft(spectrum))
    return convolved(sketch.plain(start - _ROOM_FFT // 2, stop + _ROOM_FFT // 2), response)[_ROOM_FFT:][: stop - start]


def _finer(signal: np.ndarray) -> np.ndarray:
    return _FINE * np.fft.irfft(np.fft.rfft(signal), _FINE * len(signal))
