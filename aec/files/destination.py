"""Where results go: never over an input, over an older result only on request, and whole or not at all."""

import contextlib
import errno
import itertools
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from aec.errors import InputError, Parameter, RunError

StrPath = str | os.PathLike[str]

_LOCK = ".lock"
_MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EFBIG}


def check_destination(path: StrPath, *, inputs: Iterable[StrPath] = (), force: bool = False) -> None:
    """Raise `InputError` unless a result may be written to `path`. Call it before the work starts."""
    path = Path(path)
    with write_errors(path):
        with contextlib.suppress(FileNotFoundError):
            path.stat()  # `exists` hides a loop of links
        if path.exists():
            if not path.is_file():
                raise InputError(f"cannot write {path}: it is {'a folder' if path.is_dir() else 'not a regular file'}")
            if any(Path(other).exists() and path.samefile(other) for other in inputs):
                raise InputError(f"{path} is one of the inputs, which are never overwritten")
            if not force:
                raise InputError(f"{path} exists already; use ", Parameter("force", True), " to replace it")
            if not os.access(path, os.W_OK):
                raise InputError(f"cannot write {path}: it is read-only")
        target = path.resolve()
        if not target.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        # Only making the file shows whether Windows takes its name. `tempfile` would try for hours where it takes none.
        probe = _temporary(target.parent) if target.exists() else target
        probe.touch(exist_ok=False)
        probe.unlink()


def make_folder(path: Path) -> None:
    with write_errors(path):
        if path.is_file():
            raise InputError(f"cannot write into {path}: it is a file, not a folder")
        path.mkdir(parents=True, exist_ok=True)


@contextlib.contextmanager
def replacing(path: StrPath, *, force: bool = True) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which takes the place of `path` if the block succeeds.

    Without `force`, a file that has turned up there meanwhile stays. A finished result that cannot take its place is
    kept beside it, and the `RunError` says where.
    """
    target = Path(path).resolve()  # write through a link, not over it
    with write_errors(Path(path)), _unfinished(target.parent, Path(path).suffix) as temporary:
        yield temporary
        try:
            if target.exists():
                if not force:
                    raise FileExistsError(errno.EEXIST, "another file of that name has appeared")
                shutil.copymode(target, temporary)
            temporary.replace(target)
        except OSError as error:
            spare = temporary.rename(_free_name(target))
            raise RunError(f"cannot write {path}: {describe(error)}; the result is in {spare}") from error


@contextlib.contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Put an operating system's refusal to write `path` into a sentence."""
    try:
        yield
    except OSError as error:
        kind = RunError if error.errno in _MACHINE_FAULTS else InputError
        raise kind(f"cannot write {path}: {describe(error)}") from error


def describe(error: Exception) -> str:
    """The operating system's or a decoder's reason, fit to end a sentence."""
    if isinstance(error, FileNotFoundError):  # Windows has several wordings
        return "no such file or folder"
    reason = getattr(error, "strerror", None) or getattr(error, "error_string", None) or str(error)
    reason = reason.removeprefix("Error : ").rstrip(".")
    return reason if reason[:2].isupper() else reason[:1].lower() + reason[1:]


def _temporary(folder: Path) -> Path:
    return folder / f".aec-{secrets.token_hex(6)}"


@contextlib.contextmanager
def _unfinished(folder: Path, suffix: str) -> Iterator[Path]:
    """A temporary path. A locked file beside it shows that its writer lives, so a killed run's can be cleared away."""
    for other in folder.glob(f".aec-{'[0-9a-f]' * 12}.*{_LOCK}"):
        with contextlib.suppress(OSError):
            result = other.with_name(other.name.removesuffix(_LOCK))
            result.stat()  # a writer that has yet to begin its result may not have taken its lock either
            with other.open("rb+") as file:
                _lock(file)
            other.unlink()  # Windows has no such lock, but refuses this while the file is open
            result.unlink()
    temporary = _temporary(folder).with_suffix(suffix or ".tmp")
    lock = temporary.with_name(temporary.name + _LOCK)
    try:
        with lock.open("xb") as file:
            with contextlib.suppress(OSError):  # where a file system has no locks, nothing is cleared away either
                _lock(file)
            yield temporary
    finally:
        for path in temporary, lock:
            with contextlib.suppress(OSError):
                path.unlink()


def _lock(file: IO[bytes]) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _free_name(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in numbered if not os.path.lexists(each))
