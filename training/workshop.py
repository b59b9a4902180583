"""Makes examples in other processes."""

from collections.abc import Generator

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from training.examples import MOST_CHUNKS, Examples

AHEAD = 8  # examples for each worker, since some take ten times as long as others


class _Trays(Dataset):
    """Shared memory that is used again and again. torch would set up more for each example, which is slow."""

    def __init__(self, examples: Examples, count: int) -> None:
        self._examples = examples
        self._trays = torch.empty(count, MOST_CHUNKS, *examples.chunk_shape, dtype=torch.uint8).share_memory_()

    def __getitem__(self, number: int) -> list[bool]:
        chunks, begins = self._examples[number]
        self.tray(number, len(chunks)).numpy()[:] = chunks
        return begins

    def tray(self, number: int, chunks: int) -> Tensor:
        return self._trays[number % len(self._trays), :chunks]


def make(examples: Examples, numbers: range, workers: int) -> Generator[tuple[Tensor, list[bool]], None, None]:
    """Those with these numbers, in order. Each lasts until the next is asked for."""
    trays = _Trays(examples, AHEAD * workers + 1)
    loader = DataLoader(trays, None, sampler=numbers, num_workers=workers, prefetch_factor=AHEAD if workers else None)
    for number, begins in zip(numbers, loader, strict=True):
        yield trays.tray(number, len(begins)), begins
