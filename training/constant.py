"""A table that a loss uses, which is copied to a device only once."""

import functools

import torch
from numpy.typing import ArrayLike
from torch import Tensor


class Constant:
    def __init__(self, values: ArrayLike) -> None:
        self._on = functools.cache(lambda device: torch.tensor(values, dtype=torch.float32, device=device))

    def beside(self, other: Tensor) -> Tensor:
        return self._on(other.device)
