"""What every comparison does: run each setting in turn, keep its output if asked, and collect the figures."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from aec.files.destination import StrPath, check_destination, make_folder
from aec.files.lineup import labels
from aec.files.reading import AudioFile
from aec.files.writing import AudioWriter, write_audio
from aec.measure import Erle, Misalignment
from aec.progress import Progress, part
from aec.settings import Settings


@dataclasses.dataclass(frozen=True)
class Trial:
    settings: Settings
    erle: Erle
    cpu_percent: float  # of one core, for the canceller alone to keep up with real time
    out: Path | None = None
    misalignment: Misalignment | None = None  # only on a known path
    label: str = ""  # what tells it from the other runs


Run = Callable[[Settings, AudioWriter | None, Progress], Trial]


def plan_outputs(
    lineup: Sequence[Settings], folder: StrPath | None, *, inputs: Iterable[AudioFile], force: bool
) -> list[Path | None]:
    """Each run's file, such as `ipnlms-time-step=0.1.wav`; or `InputError` if one may not be written."""
    outs = [Path(folder, f"{label.replace(' ', '-')}.wav") if folder else None for label in labels(lineup)]
    kept = [audio.path for audio in inputs]
    for path in filter(None, outs):
        if path.parent.exists():
            check_destination(path, inputs=kept, force=force)
    return outs


def run_trials(
    run: Run,
    lineup: Sequence[Settings],
    outs: Sequence[Path | None],
    *,
    like: AudioFile,
    force: bool,
    progress: Progress,
) -> list[Trial]:
    trials = []
    with contextlib.ExitStack() as files:  # no output takes its place until all are complete
        for number, (settings, out, label) in enumerate(zip(lineup, outs, labels(lineup), strict=True)):
            if out:
                make_folder(out.parent)
            writer = files.enter_context(write_audio(out, like=like, force=force)) if out else None
            trial = run(settings, writer, part(progress, number / len(lineup), (number + 1) / len(lineup)))
            trials.append(dataclasses.replace(trial, out=out, label=label))
    return trials
