"""Cancel the echo in a recorded pair, from disk to disk in constant memory."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import aec  # loads the canceller on first use, so that merely reading files does not import numba
from aec.errors import InputError, Message, Parameter
from aec.files.destination import StrPath, check_destination
from aec.files.pair import Pair, align_pair, check_channels, far_channels, listed, one_each, same_sound
from aec.files.reading import AudioFile, open_audio
from aec.files.threads import in_thread
from aec.files.writing import write_audio
from aec.measure import Erle, ErleMeter
from aec.progress import Progress, no_progress, part
from aec.sound import Samples

if TYPE_CHECKING:
    from aec.canceller import EchoCanceller
    from aec.canceller.in_step import Signals
    from aec.hindsight.whole import Runner

_TALK_STEP_S = 0.25
_SURVEY_SHARE = 0.25  # of the time, for the progress bar


@dataclass(frozen=True, eq=False)
class CancelResult:
    pair: Pair
    out: Path
    erle: Erle
    delay_ms: float | None  # between the mic and the first far file as recorded, at their start; None without an echo
    drift_ppm: float | None
    local_talk_s: float | None  # in which the canceller heard a local voice; None where the mic was only copied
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
    far: StrPath | Sequence[StrPath] = (),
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

    `far_track`, `far_channel` and `offset` hold for every far file, or are lists with an entry for each. With `denoise`
    or `agc`, `far` may be left out. `causal` and `options` are those of `aec.cancel`. `progress` is called with the
    fraction done, and `observer` with each block as `far=`, `mic=` and `out=`. After an `InputError` or a `RunError` no
    older file has changed.
    """
    far_paths = [far] if isinstance(far, str | os.PathLike) else list(far or ())
    if not far_paths and (far_track or far_channel or not works_without_far(options)):
        alone = Parameter("denoise", True), " or ", Parameter("agc", True)
        raise InputError("give what was played as ", Parameter("far"), ", or clean the mic alone with ", *alone)
    check_destination(out, inputs=(*far_paths, mic.path if isinstance(mic, AudioFile) else mic), force=force)
    fars = _open_fars(far_paths, tracks=far_track, channels=far_channel) if far_paths else []
    mic_file = mic if isinstance(mic, AudioFile) else open_audio(mic, channel=mic_channel, track=mic_track, role="mic")
    check_channels(far=fars, mic=mic_file)
    for each in fars:
        if each.overlaps(mic_file):
            raise InputError(same_sound(each, mic_file))
    with write_audio(out, like=mic_file, force=force) as writer:
        from aec.hindsight.whole import echoless_runner, runner_for  # numba loads only once the files are good

        canceller = aec.EchoCanceller(mic_file.rate, far_channels=far_channels(fars), **options)
        runner = runner_for(canceller, mic_channels=mic_file.channels, frames=mic_file.frames, causal=causal)
        started, meter = time.perf_counter(), ErleMeter(sample_rate=mic_file.rate)
        pair = _lined_up(fars, mic_file, offset, part(progress, 0, _SURVEY_SHARE))
        if not pair.has_echo:
            runner = echoless_runner(canceller, mic_channels=mic_file.channels)
        talk = _TalkCounter(runner, canceller)
        blocks = cancel_blocks(talk, pair, part(progress, _SURVEY_SHARE, 1))
        for block in _metered(blocks, meter.feed) if pair.has_echo else blocks:
            writer.write(block.out)
            if observer:
                observer(**block._asdict())
    return CancelResult(
        pair=pair,
        out=Path(out),
        erle=meter.finish() if pair.has_echo else Erle(reason="no echo was found" if fars else "there is no far file"),
        delay_ms=pair.track.delay_ms if pair.track else None,
        drift_ppm=pair.track.drift_ppm if pair.track else None,
        local_talk_s=talk.seconds if pair.has_echo or works_without_far(options) else None,
        echo_path=canceller.echo_path(),
        clipped_samples=writer.clipped_samples,
        elapsed_s=time.perf_counter() - started,
        warning=pair.doubt,
    )


def works_without_far(options: Mapping[str, Any]) -> bool:
    return bool(options.get("denoise") or options.get("agc"))


def _lined_up(
    fars: list[AudioFile], mic: AudioFile, offset: float | Sequence[float] | None, progress: Progress
) -> Pair:
    if not fars:
        return Pair((), (), mic, None)
    advice = Message(" and need ", Parameter("offset"))
    pair = align_pair(far=fars, mic=mic, offset=offset, advice=advice, progress=progress)
    for far, found in zip(fars, pair.surveys, strict=True):
        if found.is_the_mic:  # cancelling it would leave nothing
            raise InputError(same_sound(far, mic))
    return pair


class _TalkCounter:
    """A runner that asks its canceller, several times a second, whether the local talker is heard."""

    def __init__(self, runner: "Runner", canceller: "EchoCanceller") -> None:
        self._runner, self._canceller, self._rate = runner, canceller, canceller.settings.sample_rate
        self.finish, self.seconds = runner.finish, 0.0

    def process(self, *, mic: Samples, far: Samples) -> "Signals":
        step, parts = round(_TALK_STEP_S * self._rate), []
        for start in range(0, len(mic), step):
            parts.append(self._runner.process(mic=mic[start : start + step], far=far[start : start + step]))
            self.seconds += self._canceller.stats.near_talking * min(step, len(mic) - start) / self._rate
        return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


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


def cancel_blocks(runner: "Runner | _TalkCounter", pair: Pair, progress: Progress) -> Iterator["Signals"]:
    """Take a fresh runner through a pair. The next block is read and the last one is used while it works."""
    blocks = in_thread(lambda read: runner.process(far=read[0], mic=read[1]), pair.blocks(progress))
    yield from (block for block in blocks if len(block.out))
    yield runner.finish()


def _metered(blocks: Iterable["Signals"], feed: Callable[..., None]) -> Iterator["Signals"]:
    """Pass the blocks on once a meter has had them. It takes half as long as the canceller, so it has a thread too."""

    def measure(block: "Signals") -> "Signals":
        feed(**block._asdict())
        return block

    return in_thread(measure, blocks)
