"""What a stream needs from a sound card, real or simulated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from aec.settings import LARGEST_SAMPLE

Samples = NDArray[np.float32]  # always (frames, channels) in this package

# exchange(heard, to_play, glitch): the device's thread hands over one block and takes one of the same length.
# A direction that is not open has no channels. `glitch` says that the device lost samples before this block.
Exchange = Callable[[Samples, Samples, bool], None]

Direction = Literal["input", "output"]

BLOCK_S = 0.01
NO_LIBPULSE = "the sound server's library is missing: install libpulse0 (Debian, Ubuntu) or libpulse"


@dataclass(frozen=True, kw_only=True)
class Listing:
    """One line of `aec devices`."""

    number: int
    name: str
    detail: str  # PortAudio's host API, or the sound server's description
    inputs: int
    outputs: int
    rate: int
    default_input: bool = False
    default_output: bool = False

    def is_default(self, direction: Direction) -> bool:
        return self.default_input if direction == "input" else self.default_output

    def __str__(self) -> str:
        return f"{self.number} {self.name!r} ({self.detail})"


def tamed(frames: Samples) -> Samples:
    """Silence, in place, what the canceller would refuse: any app can send NaN through a sound server."""
    frames[~(np.abs(frames) < LARGEST_SAMPLE)] = 0
    return frames


def fold(channels: int, into: int) -> Samples:
    """The matrix that adds further channels to the first ones, by turns, or else repeats too few."""
    return (np.arange(channels)[:, None] % into == np.arange(into) % channels).astype(np.float32)


class Connection(Protocol):
    """A running device. No call hangs, whatever has become of its sound server."""

    @property
    def active(self) -> bool: ...

    @property
    def latency_s(self) -> float:
        """The driver's claim, input and output together."""

    @property
    def backlogged(self) -> bool:
        """Whether the input has been waiting in the driver for longer than its buffer lasts."""

    def is_attached(self) -> bool:
        """Whether the device is still there. A slow question, for when its input has fallen silent."""

    def close(self) -> None: ...


class Device(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def rate(self) -> int: ...

    @property
    def max_inputs(self) -> int: ...

    @property
    def max_outputs(self) -> int: ...

    def with_more_slack(self, direction: Direction) -> "Device | None":
        """The same device with a longer buffer, if it can have one."""

    def connect(self, exchange: Exchange, *, inputs: int, outputs: int) -> Connection:
        """Start calling `exchange`, or raise `RunError`."""
