"""Cancel every pair in a folder, several at a time."""

import os
import re
import threading
import unicodedata
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import soundfile

from aec.errors import InputError, RunError
from aec.files.cancelling import CancelResult, cancel_files
from aec.files.destination import StrPath, check_destination, describe, make_folder
from aec.files.writing import CONTAINERS
from aec.progress import Progress, no_progress

_STEM = re.compile(r"(?P<prefix>.*[-_]|)(?P<signal>far|lpb|mic)", re.IGNORECASE | re.DOTALL)
_ORIGINAL_SUFFIXES = {".m4a", ".aac", ".mp4", ".mov", ".mkv", ".webm", ".wma", ".amr", ".avi", ".flv", ".ts", ".pcm"}
_OTHER_SUFFIXES = {
    *CONTAINERS,
    ".oga",
    ".mka",
    ".aifc",
    *(f".{name.lower()}" for name in soundfile.available_formats()),
}
_CTRL_C_POLL_S = 0.1  # on Windows a wait with no time limit cannot be interrupted


@dataclass(frozen=True)
class PairOutcome:
    """One pair's result, or else the reason why it has none."""

    name: str
    result: CancelResult | None = None
    error: InputError | RunError | None = None


def cancel_folder(
    folder: StrPath,
    *,
    out: StrPath,
    force: bool = False,
    jobs: int | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> list[PairOutcome]:
    """Cancel each `NAME_mic` against `NAME_far` or `NAME_lpb`, into `NAME_out` in the folder `out`.

    A pair that fails does not stop the others. `jobs` pairs run at a time, by default one for each core.
    `options` are those of `cancel_files`.
    """
    groups, out = _group_files(Path(folder)), Path(out)
    inputs = [path for group in groups for path in (*group.fars, *group.mics)]
    make_folder(out)
    fractions, stopping = [0.0] * len(groups), threading.Event()

    def run(index: int, group: _Group) -> PairOutcome:
        def advance(fraction: float) -> None:
            if stopping.is_set():
                raise CancelledError
            fractions[index] = fraction
            progress(sum(fractions) / len(fractions))

        try:
            far, mic = group.pair()
            target = out / f"{group.prefix}out{mic.suffix if mic.suffix.lower() in CONTAINERS else '.wav'}"
            if target.is_symlink():  # it might lead to another pair's input
                check_destination(target, inputs=inputs, force=force)
            result = cancel_files(far=far, mic=mic, out=target, force=force, progress=advance, **options)
            return PairOutcome(group.name, result=result)
        except (InputError, RunError) as error:
            advance(1)
            return PairOutcome(group.name, error=error.with_traceback(None))  # the traceback holds a canceller

    with ThreadPoolExecutor(jobs or _usable_cores()) as pool:  # the kernels release the GIL
        try:
            futures = [pool.submit(run, index, group) for index, group in enumerate(groups)]
            for future in futures:
                while wait([future], _CTRL_C_POLL_S).not_done:
                    pass
                future.result()  # an unforeseen error stops the other pairs
            return [future.result() for future in futures]
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


@dataclass
class _Group:
    """The files whose names differ only in the signal and the suffix."""

    prefix: str
    fars: list[Path] = field(default_factory=list)
    mics: list[Path] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.prefix[:-1] or "far and mic"

    def pair(self) -> tuple[Path, Path]:
        if not self.fars:
            raise InputError(f"{self.mics[0].name} has no {self.prefix}far or {self.prefix}lpb file beside it")
        if not self.mics:
            raise InputError(f"{self.fars[0].name} has no {self.prefix}mic file beside it")
        return _only(self.fars), _only(self.mics)


def _only(paths: list[Path]) -> Path:
    """A recorder's original gives way to its converted copy."""
    first, *rivals = [path for path in paths if path.suffix.lower() not in _ORIGINAL_SUFFIXES] or paths
    if rivals:
        raise InputError(f"cannot choose between {' and '.join(path.name for path in (first, *rivals))}")
    return first


def _group_files(folder: Path) -> list[_Group]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot read the folder {folder}: {describe(error)}") from error
    groups: dict[str, _Group] = {}
    for path in paths:
        match = _STEM.fullmatch(path.stem)
        is_audio = path.suffix.lower() in _ORIGINAL_SUFFIXES | _OTHER_SUFFIXES
        if match and is_audio and not path.name.startswith("."):  # macOS leaves ._ files, and splits accents off
            group = groups.setdefault(unicodedata.normalize("NFC", match["prefix"]), _Group(match["prefix"]))
            (group.mics if match["signal"].lower() == "mic" else group.fars).append(path)
    if not groups:
        raise InputError(f"{folder} holds no audio files named NAME_mic with NAME_far or NAME_lpb")
    return list(groups.values())


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
