"""The papers' measure: how far a filter is from an echo path that is known, because the echo was made with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aec.measure.signals import decibels, excerpt
from aec.simulate.dsp import convolve

Learn = Callable[..., np.ndarray]  # takes the next `mic=` and `far=`, and returns its estimate of the path

_FINAL_SHARE = 0.1  # of the run


@dataclass(frozen=True, eq=False)
class KnownEcho:
    """Mono signals. Each of `paths` holds for an equal part of them, one after the other."""

    far: np.ndarray
    mic: np.ndarray
    paths: Sequence[np.ndarray]
    sample_rate: int


@dataclass(frozen=True, eq=False)
class Misalignment:
    """‖h - ĥ‖² / ‖h‖² in decibels, over time. It is NaN from where a filter has diverged."""

    times_s: np.ndarray
    curve_db: np.ndarray
    starts_s: tuple[float, ...]  # of each path

    @property
    def final_db(self) -> float:
        return float(self.curve_db[int((1 - _FINAL_SHARE) * len(self.curve_db)) :].mean())

    def time_to(self, level_db: float, *, path: int = 0) -> float | None:
        """From that path's start until the curve first falls to the level; None if it does not while the path holds."""
        start, stop = (*self.starts_s, np.inf)[path : path + 2]
        reached = self.times_s[(start < self.times_s) & (self.times_s <= stop) & (self.curve_db <= level_db)]
        return float(reached[0] - start) if len(reached) else None


def make_echo(
    far: np.ndarray, paths: Sequence[np.ndarray], *, sample_rate: int, snr_db: float, random: np.random.Generator
) -> KnownEcho:
    """Send `far` through the paths, and add white noise `snr_db` under the echo's mean power."""
    parts = zip(paths, _parts(len(far), len(paths)), strict=True)
    echo = np.concatenate([convolve(far.astype(float), path)[part.start : part.stop] for path, part in parts])
    noise = random.standard_normal(len(far)) * np.sqrt(np.mean(echo**2)) * 10 ** (-snr_db / 20)
    return KnownEcho(far, (echo + noise).astype(far.dtype), paths, sample_rate)


def measure_misalignment(learn: Learn, echo: KnownEcho, *, every_s: float) -> Misalignment:
    """An estimate may have any length: taps that it or the path lacks are zero."""
    size, parts = round(every_s * echo.sample_rate), _parts(len(echo.far), len(echo.paths))
    ends, ratios = [], []
    for path, part in zip(echo.paths, parts, strict=True):
        for start in part[::size]:
            ends.append(min(start + size, part.stop))
            estimate = learn(mic=echo.mic[start : ends[-1]], far=echo.far[start : ends[-1]])
            error = excerpt(estimate, 0, max(len(estimate), len(path))).astype(float)
            error[: len(path)] -= path
            ratios.append(error @ error / (path @ path))
    starts_s = tuple(part.start / echo.sample_rate for part in parts)
    return Misalignment(np.array(ends) / echo.sample_rate, decibels(np.array(ratios)), starts_s)


def _parts(frames: int, count: int) -> list[range]:
    return [range(number * frames // count, (number + 1) * frames // count) for number in range(count)]
