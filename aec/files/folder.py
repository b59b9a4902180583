"""Cancel every recording in a folder, several at a time."""

import contextlib
import re
import threading
import unicodedata
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import soundfile

from aec.cores import usable_cores
from aec.errors import InputError, Parameter, RunError
from aec.files.cancelling import CancelResult, cancel_files, works_without_far
from aec.files.destination import StrPath, check_destination, describe, make_folder
from aec.files.writing import CONTAINERS, VIDEO_CONTAINERS
from aec.progress import Progress, no_progress

_STEM = re.compile(r"(?P<prefix>.*[-_]|)(?P<signal>far|lpb|mic)", re.IGNORECASE | re.DOTALL)
_RESULT = re.compile(r"(.*[-_]|)out", re.DOTALL)
_VIDEO_SUFFIXES = {*VIDEO_CONTAINERS, ".m4v", ".avi", ".flv", ".ts", ".m2ts", ".mts", ".mpg", ".mpeg", ".vob"}
_ORIGINAL_SUFFIXES = {*_VIDEO_SUFFIXES, ".m4a", ".aac", ".ac3", ".eac3", ".wma", ".amr", ".pcm"}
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
    """One pair's result, or else the reason why it has none: an error, or the output of an earlier run."""

    name: str
    result: CancelResult | None = None
    error: InputError | RunError | None = None
    already_done: Path | None = None


def cancel_folder(
    folder: StrPath,
    *,
    out: StrPath,
    force: bool = False,
    jobs: int | None = None,
    progress: Progress = no_progress,
    cancel: Callable[..., CancelResult] = cancel_files,
    **options: Any,
) -> list[PairOutcome]:
    """Cancel each `NAME_mic` against `NAME_far` or `NAME_lpb`, into `NAME_out` in the folder `out`.

    Where `options` pick a track or a channel for both far and mic, every other file is a pair by itself. A pair that
    fails does not stop the others, and one that is done is skipped unless `force` is set. `jobs` pairs run at a time,
    by default one for each core. `cancel` does each pair's work, and gets the `options` of `cancel_files`.
    """
    groups, out = _group_files(Path(folder), options), Path(out)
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
            target = out / f"{group.prefix}out{group.suffix or _sound_suffix(mic)}"
            if target.is_symlink():  # it might lead to another pair's input
                check_destination(target, inputs=inputs, force=force)
            if not force and _is_newer(target, than=[*far, mic]):
                advance(1)
                return PairOutcome(group.name, already_done=target)
            result = cancel(far=far, mic=mic, out=target, force=force, progress=advance, **options)
            return PairOutcome(group.name, result=result)
        except (InputError, RunError) as error:
            advance(1)
            return PairOutcome(group.name, error=error.with_traceback(None))  # the traceback holds a canceller

    with ThreadPoolExecutor(jobs or usable_cores()) as pool:  # the kernels release the GIL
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
    suffix: str = ""  # of the output, for a file that is a whole recording by itself

    @property
    def name(self) -> str:
        return self.prefix[:-1] or "far and mic"

    def pair(self) -> tuple[list[Path], Path]:
        if self.suffix:
            mic = _only(self.mics)
            return [mic] * len(self.fars), mic
        if not self.fars:
            raise InputError(f"{self.mics[0].name} has no {self.prefix}far or {self.prefix}lpb file beside it")
        if not self.mics:
            raise InputError(f"{self.fars[0].name} has no {self.prefix}mic file beside it")
        return [_only(self.fars)], _only(self.mics)


def _only(paths: list[Path]) -> Path:
    """A recorder's original gives way to its converted copy."""
    first, *rivals = [path for path in paths if path.suffix.lower() not in _ORIGINAL_SUFFIXES] or paths
    if rivals:
        raise InputError(f"cannot choose between {' and '.join(path.name for path in (first, *rivals))}")
    return first


def _sound_suffix(mic: Path) -> str:
    return mic.suffix if mic.suffix.lower() in CONTAINERS else ".wav"


def _is_newer(target: Path, *, than: list[Path]) -> bool:
    with contextlib.suppress(OSError):
        return target.is_file() and target.stat().st_mtime >= max(path.stat().st_mtime for path in than)
    return False


def _group_files(folder: Path, options: Mapping[str, Any]) -> list[_Group]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot read the folder {folder}: {describe(error)}") from error
    known = _ORIGINAL_SUFFIXES | _OTHER_SUFFIXES
    paths = [path for path in paths if path.suffix.lower() in known and not path.name.startswith(".")]  # macOS's ._
    groups: dict[str, _Group] = {}
    for path in paths:
        if match := _STEM.fullmatch(path.stem):  # macOS splits accents off
            group = groups.setdefault(unicodedata.normalize("NFC", match["prefix"]), _Group(match["prefix"]))
            (group.mics if match["signal"].lower() == "mic" else group.fars).append(path)
    holds_both = any(options.get(f"far_{part}") and options.get(f"mic_{part}") for part in ("track", "channel"))
    if holds_both or (works_without_far(options) and not any(group.fars for group in groups.values())):
        groups = {key: group for key, group in groups.items() if group.fars and group.mics}
        paired = {path for group in groups.values() for path in (*group.fars, *group.mics)}
        for path in (path for path in paths if path not in paired and not _RESULT.fullmatch(path.stem)):
            suffix = path.suffix if path.suffix.lower() in VIDEO_CONTAINERS else ".mkv"
            suffix = suffix if path.suffix.lower() in _VIDEO_SUFFIXES else _sound_suffix(path)
            alone = _Group(f"{path.stem}_", fars=[path] * holds_both, suffix=suffix)
            groups.setdefault(path.stem + suffix, alone).mics.append(path)
    if not groups:
        choice = Parameter("far_track"), " and ", Parameter("mic_track")
        problem = f"{folder} holds no audio files named NAME_mic with NAME_far or NAME_lpb"
        raise InputError(f"{problem}; where each file holds both, choose with ", *choice)
    return list(groups.values())
