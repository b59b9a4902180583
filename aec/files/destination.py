"""Where results go: never over an input, over an older result only on request, and whole or not at all."""

import contextlib
import errno
import itertools
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from aec.errors import InputError, Parameter, RunError

StrPath = str | os.PathLike[str]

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
    temporary = _temporary(target.parent, Path(path).suffix)
    try:
        with write_errors(Path(path)):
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
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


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


def _temporary(folder: Path, suffix: str = "") -> Path:
    return folder / f".aec-{secrets.token_hex(6)}{suffix}"


def _free_name(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in numbered if not os.path.lexists(each))
