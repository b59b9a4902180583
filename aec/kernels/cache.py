"""Compiled entries on disk: one file for each entry, list of argument types and machine.

numba's own cache trusts its files, so a cut-off one aborts the process; and it goes by the source's date, not its code.
"""

import contextlib
import functools
import hashlib
import logging
import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

from numba.core import caching, config, serialize

from aec.kernels import fingerprint

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class EntryCache(caching.NullCache):
    """Stands in for a dispatcher's cache, and tells the user when there is a wait ahead."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._name = f"{dispatcher.__module__.rpartition('.')[2]}.{dispatcher.__name__}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        if self._store and (payload := _read(self._path(signature, context.codegen()))):
            return self._store.rebuild(context, pickle.loads(payload))
        _announce_compiling(cached=self._store is not None)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not (self._store and self._store.check_cachable(compiled)):
            return
        path = self._path(signature, compiled.codegen)
        with contextlib.suppress(OSError):  # a full disk only costs the next run its time
            for other in path.parent.glob(f"{self._name}.*.kernel*"):
                if not other.name.startswith(self._current_name):
                    other.unlink(missing_ok=True)
            _write(path, serialize.dumps(self._store.reduce(compiled)))

    @functools.cached_property
    def _store(self) -> Any:
        """numba's choice of a folder, and its packing of machine code. None if there is nowhere to write."""
        with contextlib.suppress(RuntimeError):
            return caching.CompileResultCacheImpl(self._dispatcher.py_func)
        return None

    @functools.cached_property
    def _current_name(self) -> str:
        return f"{self._name}.{fingerprint.of_code(self._dispatcher)}"

    def _path(self, signature: Any, codegen: Any) -> Path:
        machine = codegen.magic_tuple(), sys.implementation.cache_tag, config.BOUNDSCHECK, config.OPT
        variant = fingerprint.digest(machine, *map(fingerprint.of_type, signature))
        return Path(self._store.locator.get_cache_path(), f"{self._current_name}.{variant}.kernel")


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
