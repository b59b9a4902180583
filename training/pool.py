"""The latest examples, on disk. Making one costs as much as a training step, so each is drawn a number of times."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from torch.utils.data import DataLoader, Dataset

from training.bands import as_records
from training.data.library import read_material
from training.tasks import TASKS


class Examples(Dataset):
    """An endless series of examples from one split of the audio. Each is set by the seed and its number."""

    def __init__(self, task: str, audio: Path, split: str, seed: int) -> None:
        self._task, self._material = task, read_material(audio, split)
        self._seed = [seed, zlib.crc32(split.encode())]

    def __getitem__(self, number: int) -> np.ndarray:
        return as_records(TASKS[self._task].example(np.random.default_rng([*self._seed, number]), self._material))


class Pool:
    def __init__(self, folder: Path, examples: Examples, *, size: int, made: int, workers: int) -> None:
        """`made` examples have been put in `folder` before. `workers` processes make the next ones."""
        folder.mkdir(parents=True, exist_ok=True)
        self.made, self._folder, self._size = made, folder, size
        numbers = range(made, 2**31)
        loader = DataLoader(examples, batch_size=None, sampler=numbers, num_workers=workers, collate_fn=np.asarray)
        self._fresh: Iterator[np.ndarray] = iter(loader)

    def __len__(self) -> int:
        return min(self.made, self._size)

    def __getitem__(self, slot: int) -> np.ndarray:
        return np.load(self._folder / f"{slot}.npy")

    def make_until(self, count: int) -> None:
        """Once the pool is full, each new example replaces the oldest."""
        while self.made < count:
            np.save(draft := self._folder / "draft.npy", next(self._fresh))
            draft.replace(self._folder / f"{self.made % self._size}.npy")
            self.made += 1
