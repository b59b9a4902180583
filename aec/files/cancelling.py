"""Cancel the echo in a recorded pair, from disk to disk in constant memory."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aec  # loads the canceller on first use, so that merely reading files does not import numba
from aec.files.destination import StrPath, check_destination
from aec.files.pair import Pair, align_pair, check_channels
from aec.files.progress import Progress, no_progress, part
from aec.files.reading import Samples, open_audio
from aec.files.writing import write_audio
from aec.measure import Erle, ErleMeter

_SURVEY_SHARE = 0.25  # of the time, for the progress bar


@dataclass(frozen=True, eq=False)
class CancelResult:
    pair: Pair
    out: Path
    erle: Erle
    delay_ms: float | None  # between the files as recorded, at their start; None if no echo was found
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
    far: StrPath,
    mic: StrPath,
    out: StrPath,
    far_channel: int | None = None,
    mic_channel: int | None = None,
    force: bool = False,
    progress: Progress = no_progress,
    observer: Callable[..., None] | None = None,
    **options: Any,
) -> CancelResult:
    """Write `mic` without the echo of `far` to `out`, with the mic's rate, length, timing and channels.

    `options` are those of `EchoCanceller`. `progress` is called with the fraction done, and `observer` with
    each block as `far=`, `mic=` and `out=`. After an `InputError` or a `RunError` no file has changed.
    """
    far_file, mic_file = open_audio(far, channel=far_channel), open_audio(mic, channel=mic_channel)
    check_channels(far=far_file, mic=mic_file)
    check_destination(out, inputs=(far, mic), force=force)
    with write_audio(out, like=mic_file) as writer:
        canceller = aec.EchoCanceller(mic_file.rate, far_channels=far_file.channels, **options)
        started, meter = time.perf_counter(), ErleMeter(sample_rate=mic_file.rate)
        pair = align_pair(far=far_file, mic=mic_file, progress=part(progress, 0, _SURVEY_SHARE))
        for far_block, mic_block, out_block in cancel_blocks(canceller, pair, part(progress, _SURVEY_SHARE, 1)):
            writer.write(out_block)
            meter.feed(far=far_block, mic=mic_block, out=out_block)
            if observer:
                observer(far=far_block, mic=mic_block, out=out_block)
    return CancelResult(
        pair=pair,
        out=Path(out),
        erle=meter.finish(),
        delay_ms=pair.track.delay_ms if pair.track else None,
        drift_ppm=pair.track.drift_ppm if pair.track else None,
        echo_path=canceller.echo_path(),
        clipped_samples=writer.clipped_samples,
        elapsed_s=time.perf_counter() - started,
        warning=pair.doubt,
    )


def cancel_blocks(
    canceller: "aec.EchoCanceller", pair: Pair, progress: Progress = no_progress
) -> Iterator[tuple[Samples, Samples, Samples]]:
    """Run a fresh canceller over a pair. Yield `(far, mic, out)` blocks, with the canceller's latency taken out."""
    from aec.canceller.in_step import InStep  # imports numba

    in_step = InStep(canceller, far_channels=pair.far.channels, mic_channels=pair.mic.channels)
    for far, mic in pair.blocks(progress):
        if len((ready := in_step.process(mic=mic, far=far)).out):
            yield ready
    yield in_step.finish()
