"""Cuts lessons into chunks, and lays streams of chunks side by side. The network's state carries on along a stream."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from training.pool import Arrays

CHUNK = 96  # blocks
CARRY_OVER = 0.1  # of lessons start from the last one's state, since a call may change at any time and never end


class Batch(NamedTuple):
    arrays: dict[str, Tensor]  # (blocks, streams, ...): the features of all blocks, and the targets of the scored ones
    scored: slice  # frames overlap so much that scoring every second block teaches as much, in less time
    carries: Tensor  # false for each stream whose state starts afresh


def batches(lessons: Iterator[Arrays], streams: int, rng: np.random.Generator, device: str) -> Iterator[Batch]:
    """Until the lessons run out."""
    for chunks in zip(*(_chunks(lessons, rng) for _ in range(streams)), strict=False):
        scored, arrays = slice(rng.integers(2), None, 2), {}
        for name in chunks[0][0]:
            blocks = slice(None) if name == "features" else scored
            stacked = np.stack([lesson[name][part][blocks] for lesson, part, _ in chunks], axis=1)
            arrays[name] = torch.from_numpy(stacked).to(device)
        yield Batch(arrays, scored, torch.tensor([carries for *_, carries in chunks], device=device)[None, :, None])


def _chunks(lessons: Iterable[Arrays], rng: np.random.Generator) -> Iterator[tuple[Arrays, slice, bool]]:
    share = rng.random()  # a short first lesson puts the streams out of step
    for lesson in lessons:
        for start in range(0, round(share * len(lesson["features"])), CHUNK):
            yield lesson, slice(start, start + CHUNK), bool(start > 0 or rng.random() < CARRY_OVER)
        share = 1
