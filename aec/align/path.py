"""What a few cells of a trail tell of the way from the far end to the mic."""

from dataclasses import dataclass

import numpy as np

from aec.align.sketch import CELL, RATE, Sketch
from aec.align.trails import SAME_LAG, Trail
from aec.measure.signals import TINY, decibels, moving_sum, power, sine_window, spectra

BEFORE, AFTER = RATE // 100, RATE // 10  # samples of a response on either side of its strongest arrival
_FFT = 8_192
_MARGIN = CELL // 4  # around a cell, for its window's slopes
_OVERSAMPLING = 4
_SMOOTHING_BINS = 64
_PEAK, _ROOM = 5, RATE // 20  # samples: the strongest arrival's own width, and the early reflections'
_FRAME, _BAND_BINS = 256, 8  # levels are compared in 32 ms by 250 Hz
_LEVEL_BINS = np.s_[8:104]
_LEVEL_FLOOR = 1e-4  # of a band's mean power
_LOUD_PERCENTILE = 80
_USUAL_DB, _WORST_DB = 6, 16  # a room alone moves a level by the first; no one difference counts past the second


@dataclass(frozen=True, eq=False)
class Path:
    """Spectra summed over cells. Double talk counts for less in each."""

    phases: np.ndarray  # of the whitened cross-spectrum
    cross: np.ndarray
    far: np.ndarray

    @property
    def response(self) -> np.ndarray:
        """The least-squares response, from `BEFORE` samples before the lag to `AFTER` after it."""
        response = np.fft.irfft(self.cross / (self.far + 1e-3 * self.far.mean() + TINY))
        return np.r_[response[-BEFORE:], response[:AFTER]]

    @property
    def ringing_db(self) -> float:
        """The energy just after the strongest arrival over that just before it. Rooms ring after a sound."""
        energy = np.fft.irfft(self.phases) ** 2
        return float(decibels(energy[_PEAK:_ROOM].sum() / (energy[1 - _ROOM : 1 - _PEAK].sum() + TINY)))


def learn_path(far: Sketch, mic: Sketch, trail: Trail, *, anchor: int) -> Path:
    """Each cell is shifted to agree with the reading `anchor`, so the path is the one at that reading's lag."""
    window, starts = sine_window(CELL + 2 * _MARGIN) ** 2, trail.cells * CELL - _MARGIN
    played, heard = (
        np.fft.rfft([window * sketch.plain(start, start + len(window)) for start in each], _FFT).astype(complex)
        for sketch, each in ((far, starts), (mic, starts + trail.lags))
    )
    cross = heard * played.conj()
    phases = cross / (np.abs(cross) + TINY)
    reach, turns = SAME_LAG * _OVERSAMPLING, 2j * np.pi * np.arange(cross.shape[1]) / _FFT
    fits = np.roll(np.fft.irfft(phases * phases[anchor].conj(), _OVERSAMPLING * _FFT), reach, axis=1)[:, : 2 * reach]
    shifts = np.exp(turns * (fits.argmax(axis=1)[:, None] - reach) / _OVERSAMPLING)
    weights = 1 / (moving_sum(power(heard).T, _SMOOTHING_BINS).T + TINY)
    weights /= (weights * power(played)).mean(axis=0).clip(TINY) ** 0.5
    return Path((phases * shifts).sum(axis=0), (weights * cross * shifts).sum(axis=0), (weights * power(played)).sum(0))


def surplus_db(far: Sketch, mic: Sketch, trail: Trail, path: Path) -> float:
    """How much more the mic holds that the far end lacks than the other way round.

    A copy holds all of its source, and noise, reverberation and other voices besides. Bands count as far as
    `path` carries them.
    """
    played, heard = _band_levels(far, trail.cells * CELL), _band_levels(mic, trail.cells * CELL + trail.lags)
    loud = played + heard >= np.percentile(played + heard, _LOUD_PERCENTILE, axis=0)
    differences = heard - played - np.nanmedian(np.where(loud, heard - played, np.nan), axis=0)
    beyond = differences.clip(-_WORST_DB, _WORST_DB) - differences.clip(-_USUAL_DB, _USUAL_DB)
    coherence = power(path.phases[1:]).reshape(_FRAME // 2, -1).mean(axis=1)[_LEVEL_BINS].reshape(-1, _BAND_BINS)
    return float(np.average(beyond.mean(axis=0), weights=coherence.mean(axis=1) ** 2 + TINY))


def _band_levels(sketch: Sketch, starts: np.ndarray) -> np.ndarray:
    hops, window = np.arange(0, CELL, _FRAME // 2), sine_window(_FRAME) ** 2
    frames = np.concatenate([spectra(sketch.plain(start, start + CELL + _FRAME), hops, window) for start in starts])
    bands = power(frames[:, _LEVEL_BINS]).reshape(len(frames), -1, _BAND_BINS).sum(axis=2, dtype=float)
    return decibels(bands + _LEVEL_FLOOR * bands.mean(axis=0))
