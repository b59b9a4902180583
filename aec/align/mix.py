"""A far track that is a mix: what was played, and the microphone itself, with no room between.

Screen recorders save one as their first track. Take the microphone out of it, and the far end is left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from aec.align.sketch import CELL, RATE, Sketch
from aec.align.trails import Trail, joined
from aec.measure.signals import TINY, power, sine_window, spectra
from aec.sound import BLOCK_FRAMES, Samples, Sound

_CANDIDATES, _CELLS = 3, 24  # lags that are tried, and cells that are compared at each
_FRAME, _BINS, _BANDS = 256, np.s_[8:104], 12  # up to 3.25 kHz, where a sketch is still flat
_OVERSAMPLING = 96
_EXACT = 0.1  # the error of a bin that is a plain copy; lossy formats make less in their loud bins
_COPIED = 0.02  # the share of such bins in three bands of four. Through a room, a few bands at most agree on one gain
_APART = 10.0  # the ratio of powers at which one side holds what the other lacks
_STRAY = 0.005  # the share of frames in which chance or a codec makes it seem so
_SAME = 0.03  # of the far track's energy is left without the mic, if it is a resampled or lossy copy of that
_FIT_FRAMES = 4_096


@dataclass(frozen=True)
class Copy:
    """Sound that both tracks hold, at one gain for all frequencies."""

    lag_s: float  # by which it is later in the mic
    is_mix: bool  # far holds all of the mic, and more; otherwise the mic holds all of far
    is_all: bool  # neither holds anything else

    @property
    def is_simultaneous(self) -> bool:
        return abs(self.lag_s) < 0.5 / RATE


def find_copy(far: Sketch, mic: Sketch, trails: Sequence[Trail]) -> Copy | None:
    if not trails:
        return None
    found = joined(trails)
    lags, counts = np.unique(found.lags, return_counts=True)
    candidates = dict.fromkeys([0, *lags[np.argsort(-counts)[:_CANDIDATES]]])
    copies = (_copy_at(far, mic, found[np.abs(found.lags - lag) <= 1], lag) for lag in candidates)
    return next(filter(None, copies), None)


def _copy_at(far: Sketch, mic: Sketch, trail: Trail, lag: int) -> Copy | None:
    if not len(trail):
        return None
    best = trail.starts[np.argsort(-trail.scores)[:_CELLS]]
    played, heard = _spectra(far, best), _spectra(mic, best + lag)
    fractions = np.linspace(-1.5, 1.5, 3 * _OVERSAMPLING + 1)
    turns = np.exp(2j * np.pi * np.outer(fractions, np.arange(_FRAME)[_BINS]) / _FRAME)
    nearest = np.abs((turns @ np.exp(1j * np.angle(heard * played.conj())).sum(axis=0)).real).argmax()
    ratios = played / (heard * turns[nearest] + TINY)
    real = ratios.real[np.abs(ratios.imag) < _EXACT * np.abs(ratios.real)]
    gains = np.percentile(np.r_[0, real], range(0, 101, 3))
    gain = max(gains, key=lambda each: np.count_nonzero(np.abs(real - each) < _EXACT / 2 * abs(each)))
    exact = (np.abs(ratios - gain) < _EXACT * abs(gain)).mean(axis=0).reshape(_BANDS, -1).mean(axis=1)
    if np.percentile(exact, 10) < _COPIED:
        return None

    def compare(start: int, stop: int) -> tuple[bool, bool]:
        cells = np.linspace(start, stop, 3 * _CELLS).astype(int)
        played, heard = _spectra(far, cells), gain * turns[nearest] * _spectra(mic, cells + lag)
        own, copied, rest = (power(each).sum(axis=1) for each in (played, heard, played - heard))
        floor = 1e-6 * copied.mean()  # what rounding and lossy formats do to silence
        far_has_more, mic_has_more = np.mean(own > _APART * copied + floor), np.mean(copied > _APART * own + floor)
        is_mix = own.sum() > copied.sum() and mic_has_more < _STRAY and (far_has_more > 0 or lag == 0)
        return bool(is_mix), bool(rest.sum() < _SAME * own.sum())

    is_mix, is_all = compare(max(0, -lag), min(far.frames, mic.frames - lag) - CELL)
    is_mix = not is_all and (is_mix or compare(trail.starts[0], trail.starts[-1])[0])  # one track may have been cut
    return Copy(float(lag + fractions[nearest]) / RATE, is_mix, is_all)


def _spectra(sketch: Sketch, starts: np.ndarray) -> np.ndarray:
    hops, window = np.arange(0, CELL - _FRAME, _FRAME), sine_window(_FRAME) ** 2
    return np.concatenate([spectra(sketch.plain(start, start + CELL), hops, window)[:, _BINS] for start in starts])


class Unmixed(Sound):
    """`mix` without `mic`. Each channel of the one may hold any share of each channel of the other."""

    def __init__(self, mix: Sound, mic: Sound, *, lag_s: float) -> None:
        self.rate, self.channels, self.frames = mix.rate, mix.channels, mix.frames
        self._mix, self._mic, self._lag = mix, mic, round(lag_s * mix.rate)
        self._gains = self._fit()

    def chunks(self) -> Iterator[Samples]:
        return (mix - mic @ self._gains for mix, mic in self._in_step(BLOCK_FRAMES))

    def _in_step(self, frames: int) -> Iterator[tuple[Samples, Samples]]:
        mic = self._mic.reader(delay=-self._lag, rate=self.rate)
        return ((block, mic.read_padded(len(block))) for block in self._mix.blocks(frames))

    def _fit(self) -> Samples:
        """Least squares, in which the stretches that hold little but the microphone count for nearly everything."""
        shape = self._mic.channels, self.channels
        gram, cross = np.zeros((shape[0], shape[0])), np.zeros(shape)
        for blocks in self._in_step(_FIT_FRAMES):
            mix, mic = (np.diff(block.astype(float), axis=0) for block in blocks)
            own, shared, energy = mic.T @ mic, mic.T @ mix, np.sum(mix**2)
            left = energy - np.sum(shared * np.linalg.lstsq(own, shared, rcond=1e-6)[0])
            weight = energy / (left + 1e-6 * energy + TINY) ** 2
            gram, cross = gram + weight * own, cross + weight * shared
        return np.linalg.lstsq(gram, cross, rcond=1e-6)[0].astype(np.float32)
