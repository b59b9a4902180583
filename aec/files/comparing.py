"""Run several algorithms over one recorded pair, and measure them all alike."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from aec.files.cancelling import cancel_blocks
from aec.files.destination import StrPath, check_destination, make_folder
from aec.files.measuring import require_echo
from aec.files.pair import Pair, align_pair, check_channels
from aec.files.progress import Progress, no_progress, part
from aec.files.reading import AudioFile
from aec.files.writing import AudioWriter, write_audio
from aec.measure import Erle, ErleMeter
from aec.settings import ALGORITHMS, Settings


@dataclasses.dataclass(frozen=True)
class Trial:
    settings: Settings
    erle: Erle
    cpu_percent: float  # of one core, for the canceller alone to keep up with real time
    out: Path | None


def compare_files(
    *,
    far: AudioFile,
    mic: AudioFile,
    algorithms: Sequence[str] = (),
    domains: Sequence[str] = (),
    tail_ms: float | None = Settings.tail_ms,
    suppress: bool = False,
    folder: StrPath | None = None,
    force: bool = False,
    progress: Progress = no_progress,
) -> list[Trial]:
    """Try each algorithm in each of the domains that has it.

    Without `algorithms`, all are tried. Without `domains`, each algorithm runs in the frequency domain if it can.
    With `folder`, each output is written there as `ALGORITHM-DOMAIN.wav`.
    """
    check_channels(far=far, mic=mic)
    common = Settings(sample_rate=mic.rate, tail_ms=tail_ms, suppress=suppress, far_channels=far.channels)
    lineup = [dataclasses.replace(common, algorithm=name, domain=where) for name, where in _lineup(algorithms, domains)]
    outs = [Path(folder, f"{entry.algorithm}-{entry.domain}.wav") if folder else None for entry in lineup]
    for path in filter(None, outs):
        if path.parent.exists():
            check_destination(path, inputs=(far.path, mic.path), force=force)
    steps = len(lineup) + 1
    survey_progress, *progresses = (part(progress, step / steps, (step + 1) / steps) for step in range(steps))
    pair = align_pair(far=far, mic=mic, progress=survey_progress)
    require_echo(pair)
    if folder:
        make_folder(Path(folder))
    trials: list[Trial] = []
    with contextlib.ExitStack() as files:  # no output takes its place until all are complete
        for settings, out, advance in zip(lineup, outs, progresses, strict=True):
            writer = files.enter_context(write_audio(out, like=mic)) if out else None
            erle, cpu_s = _run(settings, pair, writer, advance)
            trials.append(Trial(settings, erle, 100 * cpu_s / mic.seconds, out))
    return trials


def _lineup(algorithms: Sequence[str], domains: Sequence[str]) -> list[tuple[str, str]]:
    """Combinations that do not exist are left out, except where that would hide a mistaken name."""
    if not domains:
        homes = {name: domain for domain, names in reversed(ALGORITHMS.items()) for name in names}
        chosen = [(name, homes.get(name, Settings.domain)) for name in algorithms or ALGORITHMS[Settings.domain]]
        return list(dict.fromkeys(chosen))
    asked = [
        (name, domain) for domain in domains for name in algorithms or ALGORITHMS.get(domain, [Settings.algorithm])
    ]
    found = {name for name, domain in asked if name in ALGORITHMS.get(domain, ())}
    lacking = {(name, domain) for domain, names in ALGORITHMS.items() for name in found.difference(names)}
    return [entry for entry in dict.fromkeys(asked) if entry not in lacking]


def _run(settings: Settings, pair: Pair, writer: AudioWriter | None, progress: Progress) -> tuple[Erle, float]:
    from aec.measure.timing import TimedCanceller  # imports numba

    canceller, meter = TimedCanceller(**dataclasses.asdict(settings)), ErleMeter(sample_rate=settings.sample_rate)
    for far, mic, out in cancel_blocks(canceller, pair, progress):
        meter.feed(far=far, mic=mic, out=out)
        if writer:
            writer.write(out)
    return meter.finish(), canceller.cpu_s
