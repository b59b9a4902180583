"""The papers' experiment on the user's own files: make an echo with a known path, and watch filters find that path."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import soxr

from aec.errors import InputError, Parameter
from aec.files.destination import StrPath
from aec.files.lineup import line_up
from aec.files.reading import AudioFile
from aec.files.trials import Trial, plan_outputs, run_trials
from aec.files.writing import AudioWriter
from aec.measure import ErleMeter, KnownEcho, make_echo, measure_misalignment
from aec.measure.echo_path import LEAD_MS
from aec.progress import Progress, no_progress
from aec.settings import MAX_TAIL_MS, MIN_TAIL_MS, SNR_DB, Settings, require_between

MAX_FAR_S = 600  # the signals are held in memory
MAX_PATH_S = 3
_POINT_S = 0.01
_DELTA_OF_POWER = 0.01  # δ, 20 dB under the far end's mean power: without it, the noise would steer in every pause


def compare_on_path(
    *,
    far: AudioFile,
    path: AudioFile,
    snr_db: float = SNR_DB,
    shift_ms: float = 0,
    tail_ms: float | Sequence[float] | None = None,
    folder: StrPath | None = None,
    force: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> list[Trial]:
    """As `compare_files`, with a mic that is made from `far`, the impulse response `path` and white noise.

    Halfway, the path moves `shift_ms` later. The time domain, here the default, is the papers' bare filters. They
    cover the whole path, or `tail_ms` of it from just before its strongest arrival.
    """
    require_between("snr_db", snr_db, 0, 200)
    require_between("shift_ms", shift_ms, 0, 1_000)
    for name, audio, limit_s in ("far", far, MAX_FAR_S), ("path", path, MAX_PATH_S):
        _require_short_mono(name, audio, limit_s)
    paths = _paths(path, rate=far.rate, shift=round(shift_ms * far.rate / 1000))
    peak, per_ms = int(np.abs(paths[0]).argmax()), far.rate / 1000
    if far.frames <= 2 * peak:
        raise InputError(f"{far.path} ends before most of its echo begins, which takes {peak / per_ms:.0f} ms")
    covering_ms = min(max((len(paths[0]) - peak) / per_ms + LEAD_MS, MIN_TAIL_MS), MAX_TAIL_MS)
    options["tail_ms"] = covering_ms if tail_ms is None else tail_ms
    lineup = line_up(usual_domain="time", sample_rate=far.rate, suppress=False, **options)
    outs = plan_outputs(lineup, folder, inputs=(far, path), force=force)
    echo = make_echo(_sound(far), paths, sample_rate=far.rate, snr_db=snr_db, random=np.random.default_rng(0))
    like = dataclasses.replace(far, subtype="FLOAT")  # a path may be louder than full scale allows
    return run_trials(
        functools.partial(_run, echo, tail_ms is None), lineup, outs, like=like, force=force, progress=progress
    )


def _require_short_mono(name: str, audio: AudioFile, limit_s: float) -> None:
    if audio.channels > 1:
        problem = f"{audio.path} has {audio.channels} channels, and a known path leads from one to one"
        raise InputError(f"{problem}: pick one with ", Parameter(f"{name}_channel"))
    if audio.seconds > limit_s:
        raise InputError(Parameter(name), f" may last {limit_s} s, and {audio.path} lasts {math.ceil(audio.seconds)} s")


def _sound(audio: AudioFile) -> np.ndarray:
    if not (samples := audio.read()[:, 0]).any():
        raise InputError(f"{audio.path} is silent throughout, so there is no echo to learn")
    return samples


def _paths(file: AudioFile, *, rate: int, shift: int) -> list[np.ndarray]:
    response = _sound(file).astype(float)
    if file.rate != rate:  # the same gain takes larger taps when they are fewer; the padding keeps the last ones whole
        response = soxr.resample(np.pad(response, (0, file.rate // 250)), file.rate, rate) * file.rate / rate
    return [np.pad(response, (0, shift)), np.pad(response, (shift, 0))] if shift else [response]


def _taps(echo: KnownEcho, tail_ms: float | None) -> range:
    if tail_ms is None:
        return range(len(echo.paths[0]))
    per_ms = echo.sample_rate / 1000
    first = max(0, int(np.abs(echo.paths[0]).argmax()) - round(min(LEAD_MS, tail_ms / 4) * per_ms))
    return range(first, first + round(tail_ms * per_ms))


def _run(
    echo: KnownEcho, whole_path: bool, settings: Settings, writer: AudioWriter | None, progress: Progress
) -> Trial:
    from aec.canceller.in_step import InStep, Signals  # these import numba
    from aec.measure.timing import BareFilter, TimedCanceller

    canceller: BareFilter | TimedCanceller
    if settings.domain == "time":
        taps = _taps(echo, None if whole_path else settings.tail_ms)
        canceller = BareFilter(settings, taps, delta=_DELTA_OF_POWER * float(np.mean(np.square(echo.far, dtype=float))))
    else:
        canceller = TimedCanceller(**dataclasses.asdict(settings))
    in_step, meter = InStep(canceller, far_channels=1, mic_channels=1), ErleMeter(sample_rate=echo.sample_rate)
    done = 0

    def keep(block: Signals) -> None:
        nonlocal done
        meter.feed(**block._asdict())
        if writer:
            writer.write(block.out)
        progress((done := done + len(block.out)) / len(echo.far))

    def learn(*, mic: np.ndarray, far: np.ndarray) -> np.ndarray:
        keep(in_step.process(mic=mic[:, None], far=far[:, None]))
        return canceller.echo_path()

    misalignment = measure_misalignment(learn, echo, every_s=_POINT_S)
    keep(in_step.finish())
    cpu_percent = 100 * canceller.cpu_s * echo.sample_rate / len(echo.far)
    return Trial(settings, meter.finish(), cpu_percent, misalignment=misalignment)
