"""Sound that can be read in blocks, again and again, whether it lies in a file or in an array."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.typing import NDArray

Samples = NDArray[np.float32]  # of shape (frames, channels)

BLOCK_FRAMES = 32_768  # long enough to hide Python's overhead, short enough to stay in the cache


class Sound:
    """A subclass sets the three sizes, and gives its samples in `chunks`."""

    rate: int
    channels: int
    frames: int

    @property
    def seconds(self) -> float:
        return self.frames / self.rate

    def chunks(self) -> Iterator[Samples]:
        """The whole signal, in pieces of any length."""
        raise NotImplementedError

    def blocks(self, frames: int = BLOCK_FRAMES, *, rate: float | None = None) -> Iterator[Samples]:
        """Yield `(frames, channels)` blocks, the last one shorter, resampled to `rate` if that is given."""
        chunks = self.chunks()
        if rate not in (None, self.rate):
            chunks = resampled(chunks, soxr.ResampleStream(self.rate, rate, self.channels), self.channels)
        stream = BlockReader(chunks, self.channels)
        while len(block := stream.read(frames)):
            yield block

    def reader(self, *, delay: int = 0, rate: float | None = None) -> "BlockReader":
        """The signal `delay` frames later, counted at `rate`. A negative delay skips its start."""
        reader = BlockReader(itertools.chain(silence(delay, self.channels), self.blocks(rate=rate)), self.channels)
        for skipped in range(0, -delay, BLOCK_FRAMES):
            reader.read(min(BLOCK_FRAMES, -delay - skipped))
        return reader

    def read(self, *, rate: int | None = None) -> Samples:
        """The whole signal, as `(frames, channels)`."""
        return np.concatenate([np.empty((0, self.channels), np.float32), *self.blocks(rate=rate)])


@dataclass(eq=False)
class ArraySound(Sound):
    samples: Samples
    rate: int

    def __post_init__(self) -> None:
        self.frames, self.channels = self.samples.shape

    def chunks(self) -> Iterator[Samples]:
        return (self.samples[start : start + BLOCK_FRAMES] for start in range(0, self.frames, BLOCK_FRAMES))


class BlockReader:
    """Serves chunks of any lengths in the lengths that are asked for."""

    def __init__(self, chunks: Iterable[Samples], channels: int) -> None:
        self._chunks = iter(chunks)
        self._rest = np.empty((0, channels), np.float32)

    def read(self, frames: int) -> Samples:
        """The next `frames` frames, or fewer at the end."""
        parts, held = [self._rest], len(self._rest)
        while held < frames and (chunk := next(self._chunks, None)) is not None:
            parts.append(chunk)
            held += len(chunk)
        joined = np.concatenate(parts) if len(parts) > 1 else self._rest
        self._rest = joined[frames:]
        return joined[:frames]

    def read_padded(self, frames: int) -> Samples:
        """The next `frames` frames, with silence after the end."""
        block = self.read(frames)
        return block if len(block) == frames else np.pad(block, ((0, frames - len(block)), (0, 0)))


def resampled(chunks: Iterable[Samples], resampler: soxr.ResampleStream, channels: int) -> Iterator[Samples]:
    end = np.empty((0, channels), np.float32)
    for chunk in itertools.chain(chunks, [end]):
        yield resampler.resample_chunk(chunk, last=chunk is end)


def silence(frames: int, channels: int) -> Iterator[Samples]:
    for start in range(0, frames, BLOCK_FRAMES):
        yield np.zeros((min(BLOCK_FRAMES, frames - start), channels), np.float32)
