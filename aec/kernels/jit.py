"""How the kernels are compiled: without the GIL, without allocation, and cached on disk."""

import contextlib
import functools
import gc
import hashlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",  # no check before each division
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},  # sums vectorise, and NaN can still be detected
    "_nrt": False,  # no reference counting, so a kernel that tries to allocate does not compile
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a function as part of its caller.

    For one that returns part of an array, which needs reference counts otherwise; and for one that mostly
    calls other kernels, since numba optimises those once more for every level of calls above them.
    """
    return cast(Function, numba.njit(inline="always")(function))


def entry(function: Function) -> Function:
    """Compile a function that Python calls, and cache it with all the kernels under it."""
    # numba looks for changes in the entry's own file alone, but kernels and constants from any other are compiled in.
    function.__qualname__ += f"_{_source_digest()}"
    dispatcher = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # nowhere to write: compile on every run
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def specialise(function: Function, *examples: Any) -> Function:
    """Compile or load an entry now, for arguments like `examples`.

    The result skips numba's type dispatch, so it must only be given arguments of just those types.
    """
    return _compiled(function, tuple(numba.typeof(example) for example in examples))


@functools.cache  # even a look-up in numba waits for its lock, which another thread may hold for long
def _compiled(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    with announcing_compilation(), _collector_paused():
        return dispatcher.compile(signature)


def announcing_compilation() -> contextlib.AbstractContextManager[None]:
    """A context in which the user is told, once, if anything has to be compiled."""
    return event.install_listener("numba:compile", _CompileNotice())


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Collecting garbage takes a tenth of the compiler's time."""
    with contextlib.ExitStack() as undo:
        if gc.isenabled():
            gc.disable()
            undo.callback(gc.enable)
        yield


class _CompileNotice(event.Listener):
    def __init__(self) -> None:
        self._first = True  # the entry comes first; the kernels under it have no cache of their own

    def on_start(self, start: event.Event) -> None:
        if self._first:
            _announce_compiling(cached=start.data["dispatcher"].stats.cache_path is not None)
        self._first = False

    def on_end(self, _: event.Event) -> None:
        pass


@functools.cache
def _announce_compiling(cached: bool) -> None:
    outlook = "later runs start at once" if cached else "set NUMBA_CACHE_DIR to a writable folder to do so only once"
    logging.getLogger("aec").warning(f"Compiling for this machine; {outlook}.")


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
