"""Run several algorithms over one recorded pair, and measure them all alike."""

import dataclasses
import functools
from typing import Any

from aec.files.cancelling import cancel_blocks
from aec.files.destination import StrPath
from aec.files.lineup import line_up
from aec.files.measuring import require_echo, require_own_file, require_sound, voice_in_step
from aec.files.pair import Pair, align_pair, check_channels
from aec.files.reading import AudioFile
from aec.files.trials import Trial, plan_outputs, run_trials
from aec.files.writing import AudioWriter
from aec.footprint import require_room
from aec.measure import ErleMeter
from aec.progress import Progress, no_progress, part
from aec.settings import Settings


def compare_files(
    *,
    far: AudioFile,
    mic: AudioFile,
    near: AudioFile | None = None,
    suppress: bool = False,
    folder: StrPath | None = None,
    force: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> list[Trial]:
    """Try each of `algorithms` in each of the `domains` that has it. With `folder`, the outputs are written there.

    Without `algorithms`, all are tried. Without `domains`, each algorithm runs in the frequency domain if it can.
    The other options are those of `EchoCanceller`, and `tail_ms`, `step`, `kappa`, `rho` and `u` may be lists.
    With `near`, the local voice alone, its figures are exact.
    """
    check_channels(far=far, mic=mic)
    if near:
        require_own_file(near, far, mic)
        require_sound(near)
    lineup = line_up(sample_rate=mic.rate, far_channels=far.channels, suppress=suppress, **options)
    for settings in lineup:
        require_room(settings, mic.channels)
    outs = plan_outputs(lineup, folder, inputs=filter(None, (far, mic, near)), force=force)
    survey_share = 1 / (len(lineup) + 1)
    pair = align_pair(far=far, mic=mic, progress=part(progress, 0, survey_share))
    require_echo(pair)
    return run_trials(
        functools.partial(_run, pair, near),
        lineup,
        outs,
        like=mic,
        force=force,
        progress=part(progress, survey_share, 1),
    )


def _run(
    pair: Pair, near: AudioFile | None, settings: Settings, writer: AudioWriter | None, progress: Progress
) -> Trial:
    from aec.hindsight.whole import runner_for  # these import numba
    from aec.measure.timing import TimedCanceller

    canceller, meter = TimedCanceller(**dataclasses.asdict(settings)), ErleMeter(sample_rate=settings.sample_rate)
    runner = runner_for(canceller, mic_channels=pair.mic.channels, frames=pair.mic.frames, causal=True)
    voice = near and voice_in_step(near=near, mic=pair.mic)
    for far, mic, out in cancel_blocks(runner, pair, progress):
        meter.feed(far=far, mic=mic, out=out, near=voice.read_padded(len(mic)) if voice else None)
        if writer:
            writer.write(out)
    return Trial(settings, meter.finish(), 100 * canceller.cpu_s / pair.mic.seconds)
