"""The chunks of the latest examples, in a ring. Making one costs more than learning from it, so each is used often.

A batch has one chunk for each of a number of streams, and the network's state carries on along a stream.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from training import workshop
from training.examples import Examples

CARRY_OVER = 0.1  # of calls start from the last one's state, since a call may change at any time and never end


class Draw(NamedTuple):
    places: Tensor  # in the ring, for each stream
    carries: Tensor  # false for each stream whose state starts afresh


class Pool:
    def __init__(self, examples: Examples, gigabytes: float, device: str, file: Path | None = None) -> None:
        """The ring lies in the `file` if there is one, and else in the device's memory."""
        shape = (int(gigabytes * 1e9 / math.prod(examples.chunk_shape)), *examples.chunk_shape)
        if file:
            self._ring = torch.from_numpy(np.memmap(file, np.uint8, "r+" if file.exists() else "w+", shape=shape))
        else:
            self._ring = torch.empty(shape, dtype=torch.uint8, device=device)
        self._examples, self._begins = examples, np.zeros(len(self._ring), bool)
        self.made, self._written = 0, 0  # examples, and their chunks

    def __len__(self) -> int:
        return min(self._written, len(self._ring))

    def state_dict(self) -> dict[str, int | Tensor]:
        return {"made": self.made, "written": self._written, "begins": torch.from_numpy(self._begins)}

    def load_state_dict(self, state: dict[str, int | Tensor]) -> None:
        self.made, self._written, self._begins = state["made"], state["written"], state["begins"].cpu().numpy()

    def order(self, last: int, workers: int) -> None:
        """Have so many processes make the examples that follow, up to this count."""
        self._fresh, self._last = workshop.make(self._examples, range(self.made, last), workers), last

    def fill(self, count: int) -> None:
        """Once the ring is full, new chunks replace the oldest."""
        while self.made < count:
            chunks, begins = next(self._fresh)
            places = (self._written + np.arange(len(chunks))) % len(self._ring)
            self._ring[self._on_device(places)], self._begins[places] = self._on_device(chunks), begins
            self.made, self._written = self.made + 1, self._written + len(chunks)
        if self.made == self._last:
            self._fresh.close()  # so the workers end

    def arrays(self, places: Tensor) -> dict[str, Tensor]:
        return self._examples.unpacked(self._ring.index_select(0, places))

    def at_random(self, streams: int, rng: np.random.Generator) -> Iterator[Draw]:
        """Without end. When a stream's call is over, it goes on with any other."""
        places, carries = rng.integers(len(self), size=streams), np.zeros(streams, bool)
        while True:
            yield Draw(self._on_device(places), self._on_device(carries))
            places = (places + 1) % len(self)
            over = self._begins[places]
            places[over] = rng.choice(np.flatnonzero(self._begins), over.sum())
            carries = ~over | (rng.random(streams) < CARRY_OVER)

    def in_order(self, streams: int) -> Iterator[Draw]:
        """Each chunk once, apart from a few at the end."""
        for places in np.arange(len(self) // streams * streams).reshape(streams, -1).T.copy():
            yield Draw(self._on_device(places), self._on_device(~self._begins[places]))

    def _on_device(self, values: np.ndarray | Tensor) -> Tensor:
        """Without waiting for a GPU to finish its step."""
        tensor = torch.as_tensor(values)
        return tensor.pin_memory().cuda(non_blocking=True) if self._ring.is_cuda else tensor
