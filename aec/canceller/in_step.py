"""Takes a canceller's latency out, for whoever stores or measures its output beside its input."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Frames = NDArray[np.float32]  # of shape (frames, channels)


class Signals(NamedTuple):
    """Equally long stretches, aligned sample for sample."""

    far: Frames
    mic: Frames
    out: Frames


class Canceller(Protocol):
    @property
    def latency(self) -> int: ...

    def process(self, *, mic: Frames, far: Frames) -> Frames: ...


class InStep:
    """Runs a fresh canceller, and holds the input back until its output has come. A result may have no frames."""

    def __init__(self, canceller: Canceller, *, far_channels: int, mic_channels: int) -> None:
        self._canceller = canceller
        self._far, self._mic = np.zeros((0, far_channels), np.float32), np.zeros((0, mic_channels), np.float32)

    def process(self, *, mic: Frames, far: Frames) -> Signals:
        out = self._canceller.process(mic=mic, far=far)
        far, mic = np.concatenate([self._far, far]), np.concatenate([self._mic, mic])
        ready = max(0, len(mic) - self._canceller.latency)
        self._far, self._mic = far[ready:], mic[ready:]
        return Signals(far[:ready], mic[:ready], out[len(out) - ready :])

    def finish(self) -> Signals:
        """What is still held, pushed through with silence."""
        far, mic = (np.zeros((self._canceller.latency, held.shape[1]), np.float32) for held in (self._far, self._mic))
        return self.process(mic=mic, far=far)
