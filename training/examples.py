"""Examples as they are stored: cut into chunks of 1.2 s, with all the arrays of one step packed into a row of bytes."""

import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from training.bands import SPAN_STEPS
from training.data.library import read_material
from training.tasks import TASKS

CHUNK = 3 * SPAN_STEPS
MOST_CHUNKS = 40  # of one example


class Examples:
    """An endless series from one split of the audio. Each is set by the seed and its number."""

    def __init__(self, task: str, audio: Path, split: str, seed: int) -> None:
        self._task, self._material = task, read_material(audio, split)
        self._seed = [seed, zlib.crc32(split.encode())]
        fields = [(name, array.dtype, array.shape[1:]) for name, array in self._calls(0)[0].items()]
        self.row = np.dtype(fields, align=True)
        self.chunk_shape = CHUNK, self.row.itemsize

    def __getitem__(self, number: int) -> tuple[np.ndarray, list[bool]]:
        """The chunks of all the example's calls, and whether each begins one."""
        rows = [np.rec.fromarrays(list(call.values()), self.row) for call in self._calls(number)]
        calls = [each.view(np.uint8, np.ndarray).reshape(len(each), -1) for each in rows]
        places = [(call, start) for call in calls for start in range(0, len(call) - CHUNK + 1, CHUNK)]
        chunks = np.stack([call[start : start + CHUNK] for call, start in places])
        return chunks, [start == 0 for _, start in places]

    def unpacked(self, chunks: Tensor) -> dict[str, Tensor]:
        """From one chunk for each stream, arrays of (CHUNK, streams, ...)."""
        arrays = {}
        for name, (kind, offset) in self.row.fields.items():
            field = chunks[..., offset : offset + kind.itemsize].view(getattr(torch, kind.base.name))
            arrays[name] = field.transpose(0, 1).contiguous().view(CHUNK, len(chunks), *kind.shape)
        return arrays

    def _calls(self, number: int) -> list[dict[str, np.ndarray]]:
        return TASKS[self._task].example(np.random.default_rng([*self._seed, number]), self._material)
