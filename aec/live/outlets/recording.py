"""Keeping a live stream's signals on disk."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from aec.errors import InputError
from aec.files.destination import check_destination, make_folder, write_errors
from aec.live.engine.engine import Engine, Signals
from aec.live.outlets.background import in_background
from aec.live.outlets.wav import GrowingWav

Plan = dict[Path, str]  # which of a block's signals each file gets


def plan_recording(*, out: Path | None, folder: Path | None, inputs: Sequence[Path], force: bool) -> Plan:
    """Raise `InputError` unless all the files may be written. Makes the folder, and nothing else."""
    plan = {}
    if out and out.suffix.lower() != ".wav":
        raise InputError(f"live sound is written as WAV, which survives a crash: end the name {out} in .wav")
    if folder:
        make_folder(folder)
        plan = {folder / f"{signal}.wav": signal for signal in Signals._fields}
    twin = next((signal for path, signal in plan.items() if out and path.resolve() == out.resolve()), None)
    if twin not in (None, "out"):
        raise InputError(f"{out} is where the {twin} signal is recorded, so the output needs another name")
    if out and not twin:
        plan[out] = "out"
    for path in plan:
        check_destination(path, inputs=inputs, force=force)
    return plan


def record(engine: Engine, plan: Plan) -> None:
    rate = engine.settings.sample_rate
    in_background(engine, _files(plan, rate, engine.settings.far_channels), name="the recording")


@contextlib.contextmanager
def _files(plan: Plan, rate: int, far_channels: int) -> Iterator[Callable[[Signals], None]]:
    """The files end equally long, even if the disk fills between one and the next."""
    files: dict[Path, GrowingWav] = {}

    def write(block: Signals) -> None:
        for path, file in files.items():
            with write_errors(path):
                file.write(getattr(block, plan[path]))

    def close(path: Path) -> None:
        with write_errors(path):
            files[path].close(min(file.frames for file in files.values()))

    with contextlib.ExitStack() as stack:
        for path, signal in plan.items():
            with write_errors(path):
                files[path] = GrowingWav(path, rate=rate, channels=far_channels if signal == "far" else 1)
            stack.callback(close, path)
        yield write
