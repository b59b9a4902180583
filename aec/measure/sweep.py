"""A sound card's round trip and echo path, from a few sweeps and what came back."""

from dataclasses import dataclass

import numpy as np

from aec.measure.correlation import CERTAIN, SEARCH_RATE, match_scores, peak_position
from aec.measure.delay_track import fit_track
from aec.measure.echo_path import EchoPath, describe_path
from aec.measure.signals import checked, excerpt, mono, power
from aec.settings import MAX_RATE, MIN_RATE, require_between

SWEEPS = 5
LEVEL_DB = -15.0  # of the peaks: as loud as speech on a call
_SWEEP_S = 0.4
_FADE_S = 0.02
_LOWEST_HZ, _HIGHEST_HZ = 50, 20_000
LISTEN_S = 1.5  # after each sweep: a second of delay, and the room's decay
_STAGGER_S = 0.05  # each pause is this much longer, so an echo that is late for its sweep cannot pass for the next's
_AGREEMENT_S = 0.02  # most sweeps must agree this closely
_WARM_UP_S = 0.3  # devices fade in
_REGULARISER = 0.05  # of the power in the sweep's weakest bin


@dataclass(frozen=True, eq=False)
class RoundTrip:
    delay_ms: float  # the median over the sweeps, to the echo's strongest arrival
    spread_ms: float  # the longest less the shortest
    delays_ms: np.ndarray  # of each sweep that came back
    drift_ppm: float | None  # positive when the delay grows; None when the delays are too unsteady to tell
    path: EchoPath


def sweep_signal(*, sample_rate: int, sweeps: int = SWEEPS, level_db: float = LEVEL_DB) -> np.ndarray:
    """Exponential sweeps with silence around them, to play and to give to `measure_round_trip`."""
    require_between("sample_rate", sample_rate, MIN_RATE, MAX_RATE, whole=True)
    require_between("sweeps", sweeps, 3, 20, whole=True)
    require_between("level_db", level_db, -60, 0)
    seconds = np.arange(round(_SWEEP_S * sample_rate)) / sample_rate
    growth = np.log(min(_HIGHEST_HZ, sample_rate / 2) / _LOWEST_HZ) / _SWEEP_S
    fade = np.sin(np.pi / 2 * np.minimum(1, np.minimum(seconds, 10 * seconds[::-1]) / _FADE_S)) ** 2
    sweep = 10 ** (level_db / 20) * fade * np.sin(2 * np.pi * _LOWEST_HZ * np.expm1(growth * seconds) / growth)
    parts = [np.pad(sweep, (0, round((LISTEN_S + number * _STAGGER_S) * sample_rate))) for number in range(sweeps)]
    return np.concatenate([np.zeros(round(_WARM_UP_S * sample_rate)), *parts], dtype=np.float32)


def measure_round_trip(*, far: np.ndarray, mic: np.ndarray, sample_rate: int) -> RoundTrip | None:
    """From `sweep_signal` as it was played and the mic meanwhile; None unless most of the sweeps came back alike."""
    far, mic = map(mono, checked(far=far, mic=mic).values())
    sounding = np.flatnonzero(far)
    starts = sounding[np.diff(sounding, prepend=-sample_rate) > _SWEEP_S * sample_rate]
    length, listen = round(_SWEEP_S * sample_rate), round(LISTEN_S * sample_rate)
    sweeps = [excerpt(far, start, start + length) for start in starts]
    answers = [excerpt(mic, start, start + length + listen) for start in starts]
    rough = np.array([_rough_delay_s(*pair, sample_rate) for pair in zip(sweeps, answers, strict=True)])
    heard = np.flatnonzero(np.isfinite(rough))
    if not len(heard) or np.sum(np.abs(rough - np.median(rough[heard])) <= _AGREEMENT_S) <= len(starts) / 2:
        return None
    responses = np.array([_deconvolve(sweeps[index], answers[index]) for index in heard])
    arrivals, reach = np.round(rough[heard] * sample_rate).astype(int), round(_AGREEMENT_S * sample_rate)
    middle = int(np.argsort(arrivals)[len(heard) // 2])
    shifts = _shifts(responses, arrivals, reach=reach, reference=middle)
    response = _average(responses, shifts)[:listen]
    first = max(0, arrivals[middle] - reach)
    peak = first + peak_position(np.abs(response[first : arrivals[middle] + reach]))
    delays_ms = (peak + shifts) * 1000 / sample_rate
    return RoundTrip(
        delay_ms=float(np.median(delays_ms)),
        spread_ms=float(np.ptp(delays_ms)),
        delays_ms=delays_ms,
        drift_ppm=fit_track(starts[heard] / sample_rate, delays_ms).drift_ppm,
        path=describe_path(response, peak=round(peak), played=sweeps[heard[0]], sample_rate=sample_rate),
    )


def _rough_delay_s(sweep: np.ndarray, answer: np.ndarray, sample_rate: int) -> float:
    scores = match_scores(source=answer, copy=sweep, sample_rate=sample_rate)
    return float(scores.argmax() / SEARCH_RATE) if scores.max() >= CERTAIN else np.nan


def _deconvolve(sweep: np.ndarray, answer: np.ndarray) -> np.ndarray:
    """The impulse response. A loudspeaker's harmonics land at its far end, which the caller cuts off."""
    size = 1 << (len(answer) + len(sweep)).bit_length()
    played, heard = np.fft.rfft(sweep, size), np.fft.rfft(answer - answer.mean(), size)
    weakest = power(played).max() * _LOWEST_HZ / _HIGHEST_HZ  # the sweep is pink
    return np.fft.irfft(heard * played.conj() / (power(played) + _REGULARISER * weakest))


def _shifts(responses: np.ndarray, arrivals: np.ndarray, *, reach: int, reference: int) -> np.ndarray:
    """The samples by which each response trails the reference, from their strongest stretches."""
    cores = [np.roll(response, reach - at)[: 2 * reach] for response, at in zip(responses, arrivals, strict=True)]
    fine = [peak_position(np.correlate(core, cores[reference], "same")) - reach for core in cores]
    return arrivals - arrivals[reference] + np.array(fine)


def _average(responses: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    paths = np.fft.rfft(responses)
    return np.fft.irfft((paths * np.exp(1j * shifts[:, None] * np.linspace(0, np.pi, paths.shape[1]))).mean(axis=0))
