"""What a few cells of a trail tell of the way from the far end to the mic."""

from dataclasses import dataclass

import numpy as np

from aec.align.sketch import CELL, RATE, Sketch
from aec.align.trails import SAME_LAG
from aec.measure.signals import TINY, decibels, moving_sum, power, sine_window

BEFORE, AFTER = RATE // 100, RATE // 10  # samples of a response on either side of its strongest arrival
_FFT = 8_192
_MARGIN = CELL // 4  # around a cell, for its window's slopes
_OVERSAMPLING = 4
_SMOOTHING_BINS = 64
_PEAK, _ROOM = RATE // 200, RATE // 20  # samples: the smear of a loudspeaker itself, and a room's early reflections
_DRY = 0.03  # of the strongest arrival's energy: less than this around it is no room


@dataclass(frozen=True, eq=False)
class Path:
    """Spectra of each cell. Double talk counts for less in them."""

    phases: np.ndarray  # of the whitened cross-spectrum
    cross: np.ndarray
    far: np.ndarray
    played: np.ndarray  # the far end's power as it is, over all cells

    def response(self, cells: slice = np.s_[:]) -> np.ndarray:
        """The least-squares response, from `BEFORE` samples before the lag to `AFTER` after it."""
        cross, far = self.cross[cells].sum(axis=0), self.far[cells].sum(axis=0)
        response = np.fft.irfft(cross / (far + 1e-3 * far.mean() + TINY))
        return np.r_[response[-BEFORE:], response[:AFTER]]

    @property
    def ringing_db(self) -> float:
        """The energy just after the strongest arrival over that just before it. Rooms ring after a sound."""
        energy = np.fft.irfft(self.phases.sum(axis=0)) ** 2
        after, before = energy[_PEAK:_ROOM].sum(), energy[1 - _ROOM : 1 - _PEAK].sum()
        return float(decibels((after + _DRY * energy.max()) / (before + _DRY * energy.max() + TINY)))

    @property
    def gain(self) -> float:
        """The echo's power over the far end's, without rumble. It is what two halves of the cells agree on."""
        even, odd = (np.fft.rfft(self.response(np.s_[first::2]), _FFT) for first in (0, 1))
        weights = self.played * np.sin(np.linspace(0, np.pi / 2, len(even))) ** 2
        return float(np.average((even * odd.conj()).real, weights=weights + TINY))


def learn_path(far: Sketch, mic: Sketch, starts: np.ndarray, lags: np.ndarray) -> Path:
    """From the cells at `starts`. Each is shifted to agree with the first, so the path is the one at that one's lag."""
    window, starts = sine_window(CELL + 2 * _MARGIN) ** 2, starts - _MARGIN
    played, heard = (
        np.fft.rfft([window * sketch.plain(start, start + len(window)) for start in each], _FFT).astype(complex)
        for sketch, each in ((far, starts), (mic, starts + lags))
    )
    cross = heard * played.conj()
    phases = cross / (np.abs(cross) + TINY)
    reach, turns = SAME_LAG * _OVERSAMPLING, 2j * np.pi * np.arange(cross.shape[1]) / _FFT
    agreement = (phases * phases[0].conj()).astype(np.complex64)
    fits = np.roll(np.fft.irfft(agreement, _OVERSAMPLING * _FFT), reach, axis=1)[:, : 2 * reach]
    shifts = np.exp(turns * (fits.argmax(axis=1)[:, None] - reach) / _OVERSAMPLING)
    weights = 1 / (moving_sum(power(heard).T, _SMOOTHING_BINS).T + TINY)
    weights /= (weights * power(played)).mean(axis=0).clip(TINY) ** 0.5
    return Path(phases * shifts, weights * cross * shifts, weights * power(played), power(played).sum(axis=0))
