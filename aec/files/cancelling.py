"""Cancel the echo in a recorded pair, from disk to disk in constant memory."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import aec  # loads the canceller on first use, so that merely reading files does not import numba
from aec.errors import Message, Parameter
from aec.files.destination import StrPath, check_destination
from aec.files.pair import Pair, align_pair, check_channels, far_channels, listed, one_each
from aec.files.reading import AudioFile, open_audio
from aec.files.writing import write_audio
from aec.measure import Erle, ErleMeter
from aec.progress import Progress, no_progress, part
from aec.sound import Samples

if TYPE_CHECKING:
    from aec.hindsight.whole import Runner

_SURVEY_SHARE = 0.25  # of the time, for the progress bar


@dataclass(frozen=True, eq=False)
class CancelResult:
    pair: Pair
    out: Path
    erle: Erle
    delay_ms: float | None  # between the mic and the first far file as recorded, at their start; None without an echo
    drift_ppm: float | None
    echo_path: Samples  # as learned by the end, from the aligned far end
    clipped_samples: int
    elapsed_s: float  # without compiling
    warning: str | None  # names the likely mistake, if the files do not look like a pair

    @property
    def speed(self) -> float:
        """Times real time."""
        return self.pair.mic.seconds / self.elapsed_s


def cancel_files(
    *,
    far: StrPath | Sequence[StrPath],
    mic: StrPath | AudioFile,
    out: StrPath,
    far_track: int | Sequence[int] | None = None,
    mic_track: int | None = None,
    far_channel: int | Sequence[int] | None = None,
    mic_channel: int | None = None,
    offset: float | Sequence[float] | None = None,
    causal: bool = False,
    force: bool = False,
    progress: Progress = no_progress,
    observer: Callable[..., None] | None = None,
    **options: Any,
) -> CancelResult:
    """Write `mic` without the echo of `far` to `out`, with the mic's rate, length, timing and channels.

    `far_track`, `far_channel` and `offset` hold for every far file, or are lists with an entry for each. `causal` and
    `options` are those of `aec.cancel`. `progress` is called with the fraction done, and `observer` with each block
    as `far=`, `mic=` and `out=`. After an `InputError` or a `RunError` no older file has changed.
    """
    far_paths = [far] if isinstance(far, str | os.PathLike) else list(far)
    check_destination(out, inputs=(*far_paths, mic.path if isinstance(mic, AudioFile) else mic), force=force)
    fars = _open_fars(far_paths, tracks=far_track, channels=far_channel)
    mic_file = mic if isinstance(mic, AudioFile) else open_audio(mic, channel=mic_channel, track=mic_track, role="mic")
    check_channels(far=fars, mic=mic_file)
    with write_audio(out, like=mic_file, force=force) as writer:
        from aec.hindsight.whole import runner_for  # imports numba, so only once the files are known to be good

        canceller = aec.EchoCanceller(mic_file.rate, far_channels=far_channels(fars), **options)
        runner = runner_for(canceller, mic_channels=mic_file.channels, frames=mic_file.frames, causal=causal)
        started, meter = time.perf_counter(), ErleMeter(sample_rate=mic_file.rate)
        listeners = [meter.feed, observer] if observer else [meter.feed]
        advice = Message(" and need ", Parameter("offset"))
        pair = align_pair(
            far=fars, mic=mic_file, offset=offset, advice=advice, progress=part(progress, 0, _SURVEY_SHARE)
        )
        for far_block, mic_block, out_block in cancel_blocks(runner, pair, part(progress, _SURVEY_SHARE, 1)):
            writer.write(out_block)
            for listener in listeners:
                listener(far=far_block, mic=mic_block, out=out_block)
    erle = meter.finish()
    if erle.erle_db is None and not any(each.track for each in pair.surveys):
        erle = replace(erle, reason="no echo was found")  # the meter may have been given a silenced far end
    return CancelResult(
        pair=pair,
        out=Path(out),
        erle=erle,
        delay_ms=pair.track.delay_ms if pair.track else None,
        drift_ppm=pair.track.drift_ppm if pair.track else None,
        echo_path=canceller.echo_path(),
        clipped_samples=writer.clipped_samples,
        elapsed_s=time.perf_counter() - started,
        warning=pair.doubt,
    )


def _open_fars(
    paths: list[StrPath], *, tracks: int | Sequence[int] | None, channels: int | Sequence[int] | None
) -> list[AudioFile]:
    """One file with several tracks or channels named is that many far files."""
    if len(paths) == 1:
        paths = paths * max(len(listed(tracks)), len(listed(channels)), 1)
    choices = one_each("far_track", tracks, len(paths)), one_each("far_channel", channels, len(paths))
    return [
        open_audio(path, track=track, channel=channel, role="far")
        for path, track, channel in zip(paths, *choices, strict=True)
    ]


def cancel_blocks(runner: "Runner", pair: Pair, progress: Progress) -> Iterator[tuple[Samples, Samples, Samples]]:
    """Take a fresh runner through a pair, and yield `(far, mic, out)` blocks."""
    for far, mic in pair.blocks(progress):
        if len((ready := runner.process(mic=mic, far=far)).out):
            yield ready
    yield runner.finish()
