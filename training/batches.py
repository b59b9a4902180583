"""Cuts examples into chunks, and lays streams of them side by side. The network's state carries on along a stream."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from training.bands import SPAN_STEPS

CHUNK = 3 * SPAN_STEPS
CARRY_OVER = 0.1  # of examples start from the last one's state, since a call may change at any time and never end


class Batch(NamedTuple):
    arrays: dict[str, Tensor]  # (CHUNK, streams, ...)
    carries: Tensor  # false for each stream whose state starts afresh


def batches(examples: Iterator[np.ndarray], streams: int, rng: np.random.Generator, device: str) -> Iterator[Batch]:
    """Until the examples run out."""
    for chunks in zip(*(_chunks(examples, rng) for _ in range(streams)), strict=False):
        parts, carries = zip(*chunks, strict=True)
        arrays = {name: np.stack([part[name] for part in parts], axis=1) for name in parts[0].dtype.names}
        tensors = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
        yield Batch(tensors, torch.tensor(carries, device=device))


def _chunks(examples: Iterable[np.ndarray], rng: np.random.Generator) -> Iterator[tuple[np.ndarray, bool]]:
    share = rng.random()  # a short first example puts the streams out of step
    for example in examples:
        for start in range(0, min(round(share * len(example)), len(example) - CHUNK + 1), CHUNK):
            yield example[start : start + CHUNK], bool(start > 0 or rng.random() < CARRY_OVER)
        share = 1
