"""Follow the delay of the far end's echo through a recording of any length.

A wide search at a low rate finds the echo. From then on each second's cross-spectrum is matched, at the full
rate, against the echo path seen so far. That reads the shift of the whole path, so the delay does not hop
between reflections of similar strength.
"""

from dataclasses import dataclass, field

import numpy as np

from aec.measure.correlation import CERTAIN, SEARCH_RATE, deviation, match_scores, peak_position, whiten
from aec.measure.delay_track import DelayTrack, fit_track, typical_slope
from aec.measure.signals import StreamWindow, checked, excerpt, mono, sine_window, spectra
from aec.settings import MAX_DELAY_MS, MAX_RATE, MIN_RATE, require_between

MAX_OFFSET_S = 10.0  # between the starts of two recorders; the echo's own delay comes on top
REACH_S = MAX_OFFSET_S + MAX_DELAY_MS / 1000  # of a search, on either side of the last delay
_FRAME_S = 0.1  # at least; holds the direct sound and the early reflections
_SEARCH_S = 3  # of microphone signal in one search
_SEARCHES_BEFORE_SLOWING = 15  # a long recording with no echo is searched ever more rarely,
_LONGEST_SEARCH_PAUSE_S = 8  # down to this
_SEARCH_DRIFTS = (-350e-6, 350e-6)
_QUIET = 1e-3  # of the loudest second so far: a far end that only pauses need not be searched for
_RIVAL = 0.8  # a looped far end matches at several lags; of those this close to the best, the nearest wins
_CONFIRMED = 7.0  # deviations, for one second's match near a lag that the search has found
_PATH_MEMORY = 0.97  # per reading: half a minute
_DRIFT_READINGS = 15
_MAX_DRIFT = 2e-3


@dataclass
class _Path:
    """An echo path's whitened spectrum, and the lags at which it was seen. Times and lags are in samples."""

    spectrum: np.ndarray
    times: list[float] = field(default_factory=list)
    lags: list[float] = field(default_factory=list)


class DelayTracker:
    """Feed it a pair in equally long blocks, padding the shorter signal with silence; then call `finish`.

    It holds about 25 s of audio, and one reading for each second.
    """

    def __init__(self, *, sample_rate: int, reach_s: float = REACH_S) -> None:
        require_between("sample_rate", sample_rate, MIN_RATE, MAX_RATE, whole=True)
        require_between("reach_s", reach_s, 0, 60)
        self._rate = int(sample_rate)
        self._reach = round((reach_s + _FRAME_S) * sample_rate)
        self._window = sine_window(1 << int(_FRAME_S * sample_rate).bit_length()) ** 2
        self._far, self._mic = StreamWindow(), StreamWindow()
        self._now = 0  # the first mic sample of the next second to read
        self._paths: list[_Path] = []
        self._drift = 0.0
        self._candidate: float | None = None
        self._next_search = 0
        self._vain_searches = 0
        self._loudest = 0.0

    def feed(self, *, far: np.ndarray, mic: np.ndarray) -> None:
        far, mic = checked(far=far, mic=mic).values()
        self._far.append(mono(far))
        self._mic.append(mono(mic))
        while self._now + _SEARCH_S * self._rate + max(0, self._reach - self._expected_lag()) <= self._mic.end:
            self._advance()

    def finish(self) -> DelayTrack | None:
        """The delay over time, or None if the mic holds no echo of the far end."""
        while self._now < self._mic.end:
            self._advance()
        if not self._paths:
            return None
        times = np.concatenate([path.times for path in self._paths])
        lags = np.concatenate([np.add(path.lags, _strongest_arrival(path.spectrum)) for path in self._paths])
        return fit_track(times / self._rate, lags * 1000 / self._rate)

    def _expected_lag(self) -> float:
        """At the middle of the current second."""
        if not self._paths:
            return 0.0
        path = self._paths[-1]
        return path.lags[-1] + self._drift * (self._now + self._rate / 2 - path.times[-1])

    def _advance(self) -> None:
        start = self._now - round(self._expected_lag())
        far_energy = float(np.square(self._far.read(start, start + self._rate)).sum())
        self._loudest = max(self._loudest, far_energy)
        if not (self._paths and self._read_at(self._expected_lag())):
            if self._now >= self._next_search and not (self._paths and far_energy <= _QUIET * self._loudest):
                self._candidate = self._search()
            if self._candidate is not None and self._read_at(self._candidate, may_be_new=True):
                self._candidate = None
        self._now += self._rate
        self._mic.forget_before(self._now - self._rate)
        self._far.forget_before(self._now - round(self._expected_lag()) - self._reach - self._rate)

    def _search(self) -> float | None:
        longest = round(self._expected_lag()) + self._reach
        mic = self._mic.read(self._now, self._now + _SEARCH_S * self._rate)
        far = self._far.read(self._now - longest, self._now - longest + 2 * self._reach + len(mic))
        if not (mic.any() and far.any()):
            return None
        self._vain_searches += 1
        pause_s = min(_LONGEST_SEARCH_PAUSE_S, 2 + self._vain_searches // _SEARCHES_BEFORE_SLOWING)
        self._next_search = self._now + pause_s * self._rate
        scores = match_scores(source=far, copy=mic, sample_rate=self._rate, drifts=_SEARCH_DRIFTS)
        if scores.max() < CERTAIN:
            return None
        lags = longest - np.flatnonzero(scores >= _RIVAL * scores.max()) * self._rate / SEARCH_RATE
        return float(lags[np.abs(lags - self._expected_lag()).argmin()])

    def _read_at(self, lag: float, *, may_be_new: bool = False) -> bool:
        """Take a reading if this second holds echo near `lag`."""
        cross, time, lag = self._cross_spectrum(lag)
        shift = _clear_peak(_response(cross * self._paths[-1].spectrum.conj())) if self._paths else None
        if shift is None and may_be_new and (shift := _clear_peak(np.abs(_response(cross)))) is not None:
            self._paths.append(_Path(np.zeros_like(cross)))
        if shift is None:
            return False
        path = self._paths[-1]
        path.spectrum = _PATH_MEMORY * path.spectrum + cross * np.exp(1j * shift * np.linspace(0, np.pi, len(cross)))
        path.times.append(time)
        path.lags.append(lag + shift)
        slope = typical_slope(np.array(path.times[-_DRIFT_READINGS:]), np.array(path.lags[-_DRIFT_READINGS:]))
        self._drift = float(np.clip(slope, -_MAX_DRIFT, _MAX_DRIFT))
        self._vain_searches = 0
        return True

    def _cross_spectrum(self, lag: float) -> tuple[np.ndarray, float, float]:
        """This second's whitened cross-spectrum, and the time and lag at the centre of its weight."""
        half = len(self._window) // 2
        offsets = np.arange(half // 2, self._rate, half)
        lags = np.round(lag + self._drift * (offsets - self._rate / 2)).astype(int)
        mic, far = (
            whiten(spectra(history.read(at[0] - half, at[-1] + half), at - at[0], self._window))
            for history, at in ((self._mic, self._now + offsets), (self._far, self._now + offsets - lags))
        )
        frames = mic * far.conj()
        weights = np.abs(frames).sum(axis=1) + 1e-9
        time, lag = (float(np.average(values, weights=weights)) for values in (self._now + offsets, lags))
        return frames.sum(axis=0), time, lag


def measure_delay(*, far: np.ndarray, mic: np.ndarray, sample_rate: int) -> DelayTrack | None:
    """The delay of `far`'s echo in `mic` over time, or None if there is no echo. The lengths may differ."""
    tracker = DelayTracker(sample_rate=sample_rate)
    for start in range(0, max(len(far), len(mic)), sample_rate):
        tracker.feed(far=excerpt(far, start, start + sample_rate), mic=excerpt(mic, start, start + sample_rate))
    return tracker.finish()


def _response(spectrum: np.ndarray) -> np.ndarray:
    """The lags within a quarter of a frame, where the frames still overlap well. Lag zero is in the middle."""
    response = np.fft.irfft(spectrum)
    reach = len(response) // 4
    return np.concatenate([response[-reach:], response[: reach + 1]])


def _clear_peak(response: np.ndarray) -> float | None:
    return peak_position(response) - len(response) // 2 if response.max() > _CONFIRMED * deviation(response) else None


def _strongest_arrival(spectrum: np.ndarray) -> float:
    response = np.abs(_response(np.pad(spectrum, (0, 3 * (len(spectrum) - 1)))))  # four times oversampled
    return (peak_position(response) - len(response) // 2) / 4
