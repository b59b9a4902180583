"""Compiled entries on disk: one file for each entry, list of argument types and machine.

numba's own cache trusts its files, so a cut-off one aborts the process; and it goes by the source's date, not its code.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

from numba.core import caching, config, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from aec.errors import RunError
from aec.kernels import fingerprint

_CHECKSUM_BYTES = hashlib.sha256().digest_size

_failures: list[OSError] = []  # to save


class EntryCache(caching.NullCache):
    """Stands in for a dispatcher's cache, and tells the user when there is a wait ahead."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._name = f"{dispatcher.__module__.rpartition('.')[2]}.{dispatcher.__name__}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        if payload := self._payload(signature):
            rtsys.initialize(context)  # all that machine code needs; `context.refresh` imports the whole compiler
            return CompileResult._rebuild(context, *pickle.loads(payload))
        _announce_compiling(cached=self.is_writable)
        return None

    def has(self, signature: Any) -> bool:
        return self._payload(signature) is not None

    @property
    def is_writable(self) -> bool:
        return self._store is not None

    def _payload(self, signature: Any) -> bytes | None:
        name = self._file_name(signature, self._dispatcher.targetctx.codegen())
        return next(filter(None, (_read(folder / name) for folder in self._folders)), None)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            self._save(signature, compiled)
        except OSError as error:  # that only costs the next run its time
            _failures.append(error)

    def _save(self, signature: Any, compiled: Any) -> None:
        if not self._store:
            raise OSError("no folder for them is writable")
        if not self._store.check_cachable(compiled):
            return
        folder = self._folders[-1]
        for other in folder.glob(f"{self._name}.*.kernel*"):
            if not other.name.startswith(self._current_name):
                other.unlink(missing_ok=True)
        _write(folder / self._file_name(signature, compiled.codegen), serialize.dumps(self._store.reduce(compiled)))

    @functools.cached_property
    def _folders(self) -> list[Path]:
        """The usual one, which numba passes over if it is read-only, as in many a container; then numba's choice."""
        function = self._dispatcher.py_func
        named, beside_the_source = caching.CompileResultCacheImpl._locator_classes[:2]
        usual = (named if config.CACHE_DIR else beside_the_source)(function, inspect.getfile(function))
        return [Path(locator.get_cache_path()) for locator in [usual, *([self._store.locator] if self._store else [])]]

    @functools.cached_property
    def _store(self) -> Any:
        """numba's choice of a folder, and its packing of machine code. None if there is nowhere to write."""
        with contextlib.suppress(RuntimeError):
            return caching.CompileResultCacheImpl(self._dispatcher.py_func)
        return None

    @functools.cached_property
    def _current_name(self) -> str:
        return f"{self._name}.{fingerprint.of_code(self._dispatcher)}"

    def _file_name(self, signature: Any, codegen: Any) -> str:
        machine = codegen.magic_tuple(), sys.implementation.cache_tag, config.BOUNDSCHECK, config.OPT
        variant = fingerprint.digest(machine, *map(fingerprint.of_type, signature))
        return f"{self._current_name}.{variant}.kernel"


def require_kept() -> None:
    """Raise if anything that this process has compiled could not be saved."""
    if _failures:
        reason = _failures[0].strerror or _failures[0]
        raise RunError(f"the kernels could not be saved ({reason}); set NUMBA_CACHE_DIR to a folder that has room")


def _read(path: Path) -> bytes | None:
    """The payload, if the file is there and whole."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return payload if hashlib.sha256(payload).digest() == checksum else None


def _write(path: Path, payload: bytes) -> None:
    unfinished = path.with_name(f"{path.name}-{uuid.uuid4().hex[:8]}")  # another process may be writing the same
    try:
        unfinished.write_bytes(hashlib.sha256(payload).digest() + payload)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


@functools.cache
def _announce_compiling(cached: bool) -> None:
    outlook = "later runs start at once" if cached else "set NUMBA_CACHE_DIR to a writable folder to do so only once"
    logging.getLogger("aec").warning(f"Compiling for this machine; {outlook}.")
