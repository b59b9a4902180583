"""Typed groups of numbers that a kernel can change in place."""

import functools
from typing import Any, Self, dataclass_transform

import numpy as np


@dataclass_transform(kw_only_default=True)
class Record:
    """Declare fields of type `bool`, `int` or `float`, as in a dataclass.

    Calling the class gives a numpy record with those fields, since that is what numba can write to.
    """

    def __new__(cls, **given: float) -> Self:
        values = tuple(given[name] if name in given else getattr(cls, name) for name in cls.__annotations__)
        record: Any = np.array([values], _dtype(tuple(cls.__annotations__.items())))[0]
        return record


@functools.cache
def _dtype(fields: tuple[tuple[str, type], ...]) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(fields), align=True)))
