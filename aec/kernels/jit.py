"""How the kernels are compiled: without the GIL, without allocation, and cached on disk."""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba

from aec.kernels.cache import EntryCache
from aec.kernels.interrupts import signals_at_safe_points
from aec.kernels.linking import InnerCompiler, SelfContainedCompiler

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
    return cast(Function, numba.njit(pipeline_class=InnerCompiler, no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a function as part of its caller.

    For one that returns part of an array, which needs reference counts otherwise, or that must fold into a hot loop.
    It is slower to compile than a `kernel`.
    """
    return cast(Function, numba.njit(inline="always")(function))


def entry(function: Function) -> Function:
    """Compile a function that Python calls, and cache it with all the kernels under it."""
    return _cached(function)


def step(function: Function) -> Function:
    """Compile and cache a large part of an entry by itself. It takes a pinned state; see `steps.py`."""
    return _cached(function, no_cpython_wrapper=True)


def _cached(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(pipeline_class=SelfContainedCompiler, **_OPTIONS, **options)(function)
    dispatcher._cache = EntryCache(dispatcher)
    dispatcher.compile = signals_at_safe_points()(_collector_paused()(dispatcher.compile))
    return cast(Function, dispatcher)


def specialise(function: Function, *examples: Any) -> Function:
    """Compile or load an entry now, for arguments like `examples`.

    The result skips numba's type dispatch, so it must only be given arguments of just those types.
    """
    return _compiled(function, tuple(numba.typeof(example) for example in examples))


@functools.cache  # even a look-up in numba waits for its lock, which another thread may hold for long
def _compiled(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    return dispatcher.compile(signature)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Collecting garbage takes a tenth of the compiler's time."""
    with contextlib.ExitStack() as undo:
        if gc.isenabled():
            gc.disable()
            undo.callback(gc.enable)
        yield
