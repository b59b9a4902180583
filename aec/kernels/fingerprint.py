"""Digests of what decides an entry's machine code, and of nothing else.

numba looks for changes in the entry's own file alone, though kernels and constants from any other are compiled in.
Here the entry's bytecode is followed to all that it names, so comments, docstrings and unrelated code do not count.
"""

import functools
import hashlib
from collections.abc import Iterator
from enum import EnumMeta
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher

_COMPILED_IN = ("llvmlite", "numba", "numpy")


def of_code(dispatcher: Dispatcher) -> str:
    """Changes with the entry, the kernels and constants under it, and the compiler."""
    return digest(_compiler(), *_describe(dispatcher, set()))


def kernels_of(dispatcher: Dispatcher) -> set[Dispatcher]:
    """The entry, and the kernels under it that are compiled one by one."""
    seen: set[Dispatcher] = set()
    list(_describe(dispatcher, seen))
    return {kernel for kernel in seen if kernel.targetoptions.get("inline") != "always"}


def of_type(kind: Any) -> str:
    """Changes with the names, order and types of a named tuple's fields, which numba's name for it does not."""
    if not isinstance(kind, types.BaseTuple):
        return digest(str(kind))
    return digest(getattr(kind, "instance_class", None), getattr(kind, "fields", None), *map(of_type, kind))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@functools.cache
def _compiler() -> str:
    """The libraries, and this folder: it teaches numba operators and attributes, which no kernel names."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return digest(*map(metadata.version, _COMPILED_IN), *(path.read_bytes() for path in sources))


def _describe(value: Any, seen: set[Dispatcher]) -> Iterator[object]:
    if isinstance(value, Dispatcher):
        yield value.py_func.__module__, value.py_func.__qualname__, value.targetoptions.get("inline")
        if value not in seen:
            seen.add(value)
            yield from _describe_function(value.py_func, seen)
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", None)
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, np.ndarray | np.generic):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, EnumMeta):
        yield list(value)
    elif isinstance(value, type):
        yield value, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
    elif isinstance(value, int | float | complex | str | bytes | np.dtype | types.Type | None):
        yield value
    else:  # a module, or a function that numba or this folder implements
        yield getattr(value, "__name__", type(value))


def _describe_function(function: FunctionType, seen: set[Dispatcher]) -> Iterator[object]:
    names: list[str] = []
    for code in _with_nested(function.__code__):
        constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
        yield code.co_code, code.co_names, code.co_varnames, [None if c is function.__doc__ else c for c in constants]
        names += code.co_names
    named = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [item for item in named if isinstance(item, ModuleType) and not item.__name__.startswith(_COMPILED_IN)]
    named += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _describe((*named, *enclosed, function.__defaults__), seen)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
