"""A pair's delay over time: from single readings to a starting delay, a clock drift and a list of jumps."""

from dataclasses import dataclass

import numpy as np

MIN_JUMP_MS = 0.5  # smaller steps are what moving a laptop by a hand's width does
_WANDER_MS_PER_S = 0.03  # how far the delay may stray from its line while nothing is heard
_MAX_DRIFT_ERROR_PPM = 10.0  # a drift with a larger standard error is not reported
_READING_ERROR_MS = 0.005  # no reading is trusted further, however well a few of them line up
_START_READINGS = 9
_REWEIGHTINGS = 8
_PPM_PER_MS_PER_S = 1e3


@dataclass(frozen=True)
class Jump:
    time_s: float
    size_ms: float


@dataclass(frozen=True, eq=False)
class DelayTrack:
    """Delays are positive when the mic trails the far end, and times are on the mic's clock."""

    delay_ms: float  # at the start of the recording
    drift_ppm: float | None  # positive when the delay grows; None when the echo is too short or unsteady to tell
    jumps: tuple[Jump, ...]
    times_s: np.ndarray  # one reading for each second that holds echo
    delays_ms: np.ndarray

    @property
    def median_ms(self) -> float:
        return float(np.median(self.delays_ms))


def typical_slope(times: np.ndarray, delays: np.ndarray) -> float:
    """The median slope between neighbouring readings, which jumps do not move."""
    return float(np.median(np.diff(delays) / np.diff(times))) if len(times) > 3 else 0.0


def fit_track(times_s: np.ndarray, delays_ms: np.ndarray) -> DelayTrack:
    """Fit parallel lines, one for each stretch between jumps."""
    stretch = _stretches(times_s, delays_ms)
    confirmed = np.bincount(stretch)[stretch] > 1
    if confirmed.any():
        times_s, delays_ms = times_s[confirmed], delays_ms[confirmed]
        stretch = _stretches(times_s, delays_ms)
    slope = _common_slope(times_s, delays_ms, stretch)
    level = delays_ms - (slope or 0.0) * times_s
    jumps = tuple(
        Jump(time_s=float(times_s[last : last + 2].mean()), size_ms=float(level[last + 1] - level[last]))
        for last in np.flatnonzero(np.diff(stretch))
    )
    return DelayTrack(
        delay_ms=float(np.median(level[stretch == 0][:_START_READINGS])),
        drift_ppm=None if slope is None else slope * _PPM_PER_MS_PER_S,
        jumps=jumps,
        times_s=times_s,
        delays_ms=delays_ms,
    )


def _stretches(times_s: np.ndarray, delays_ms: np.ndarray) -> np.ndarray:
    """For each reading, the number of jumps before it."""
    steps = np.diff(delays_ms - typical_slope(times_s, delays_ms) * times_s)
    return np.concatenate([[0], np.cumsum(np.abs(steps) > MIN_JUMP_MS + _WANDER_MS_PER_S * np.diff(times_s))])


def _common_slope(times_s: np.ndarray, delays_ms: np.ndarray, stretch: np.ndarray) -> float | None:
    """Least squares that discounts stray readings, such as the first ones, taken before the drift was known."""
    freedom = len(times_s) - stretch[-1] - 2
    if freedom < 1:
        return None
    weights = np.ones(len(times_s))
    for _ in range(_REWEIGHTINGS):
        totals = np.bincount(stretch, weights)
        x, y = (values - (np.bincount(stretch, weights * values) / totals)[stretch] for values in (times_s, delays_ms))
        slope = (weights * x) @ y / ((weights * x) @ x)
        errors = y - slope * x
        weights = 1 / (1 + (errors / max(_READING_ERROR_MS, 2 * np.median(np.abs(errors)))) ** 2)
    scatter_ms = max(_READING_ERROR_MS, np.sqrt(errors @ errors / freedom))
    return float(slope) if scatter_ms / np.sqrt(x @ x) * _PPM_PER_MS_PER_S <= _MAX_DRIFT_ERROR_PPM else None
