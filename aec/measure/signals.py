"""What the meters share: a stream's recent past, its short-time spectra, and decibels."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aec.errors import InputError
from aec.samples import checked_frames

TINY = 1e-20  # a power far below 24-bit audio's, which keeps silence out of divisions and logarithms


class StreamWindow:
    """The recent past of a stream, addressed by sample number. Whatever it does not hold reads as silence."""

    def __init__(self) -> None:
        self.end = 0
        self._start = 0
        self._blocks: list[np.ndarray] = []

    def append(self, block: np.ndarray) -> None:
        """Keep `block` itself, so it must not be changed afterwards."""
        self._blocks.append(block)
        self.end += len(block)

    def read(self, start: int, stop: int) -> np.ndarray:
        like = self._blocks[0] if self._blocks else np.zeros(0, np.float32)
        samples = np.zeros((stop - start, *like.shape[1:]), np.complex64 if np.iscomplexobj(like) else np.float32)
        position = self._start - start
        for block in self._blocks:
            first, last = max(0, -position), min(len(block), len(samples) - position)
            if first < last:
                samples[position + first : position + last] = block[first:last]
            position += len(block)
        return samples

    def forget_before(self, sample: int) -> None:
        while len(self._blocks) > 1 and self._start + len(self._blocks[0]) <= sample:
            self._start += len(self._blocks.pop(0))


def checked(**blocks: np.ndarray) -> dict[str, np.ndarray]:
    """Float32 copies shaped `(frames, channels)` of blocks that must be finite and equally long."""
    copies = {name: checked_frames(name, block, any_level=True).copy() for name, block in blocks.items()}
    if len({len(copy) for copy in copies.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(copy)}" for name, copy in copies.items())
        raise InputError(f"the blocks must be equally long, but {lengths} frames")
    return copies


def mono(block: np.ndarray) -> np.ndarray:
    """Mix channels with unequal weights, so that opposite ones do not cancel."""
    return block[:, 0] if block.shape[1] == 1 else block @ np.linspace(1, 0.5, block.shape[1], dtype=np.float32)


def excerpt(signal: np.ndarray, start: int, stop: int) -> np.ndarray:
    """`signal[start:stop]`, with silence where that lies outside the signal."""
    part = signal[max(0, start) : max(0, stop)]
    before = min(max(0, -start), stop - start)
    return np.pad(part, [(before, stop - start - before - len(part))] + [(0, 0)] * (signal.ndim - 1))


@functools.cache
def sine_window(size: int) -> np.ndarray:
    """Its squares add up to one at half overlap, so every sample's energy counts once."""
    return np.sin(np.pi * (np.arange(size) + 0.5) / size).astype(np.float32)


def spectra(signal: np.ndarray, starts: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The spectra of the frames that begin at `starts`, shaped `(frames, [channels,] bins)`."""
    return np.fft.rfft(sliding_window_view(signal, len(window), axis=0)[starts] * window, norm="ortho")


def spectrum(signal: np.ndarray, size: int) -> np.ndarray:
    """`np.fft.rfft`, which takes float32 through float64, and far longer, unless it is asked to scale."""
    return np.fft.rfft(signal, size, norm="forward") * size


def power(bins: np.ndarray) -> np.ndarray:
    return bins.real**2 + bins.imag**2


def moving_sum(values: np.ndarray, reach: int) -> np.ndarray:
    """Each row added to the `reach` rows on either side."""
    padded = excerpt(values, -reach, len(values) + reach)
    return sliding_window_view(padded, 2 * reach + 1, axis=0).sum(axis=-1)


def decibels(power_ratio: np.ndarray | float) -> np.ndarray:
    return 10 * np.log10(np.maximum(power_ratio, TINY))
