"""Walks a stage's state, a nest of named tuples, so that whatever saves or records it cannot miss a field."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np


def signals(part: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """A live view of every array and of every field of a record, with its dotted name."""
    if isinstance(part, tuple):
        for field, value in zip(part._fields, part, strict=True):  # type: ignore[attr-defined]
            yield from signals(value, f"{name}.{field}".lstrip("."))
    elif fields := part.dtype.names:
        yield from ((f"{name}.{field}".lstrip("."), np.asarray(part)[field]) for field in fields)
    else:
        yield name, part


@contextlib.contextmanager
def restored(*parts: Any) -> Iterator[None]:
    """Put these parts back as they were, once the block ends."""
    saved = [(live, live.copy()) for part in parts for _, live in signals(part)]
    try:
        yield
    finally:
        for live, before in saved:
            live[...] = before
