"""A sound card in a simulated room, for machines without one and for tests."""

import math
import threading
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aec import samples
from aec.errors import InputError, Parameter
from aec.live.devices.device import BLOCK_S, Direction, Exchange, Samples
from aec.settings import MAX_MIC_CHANNELS, MAX_RATE, MIN_RATE, require_between
from aec.simulate.rooms import Room, plain_room

CARD_BLOCKS = 2  # the card's round trip
FLIGHT_S = 0.005  # 1.7 m from loudspeaker to microphone
REVERBERATION_S = 0.15  # to fall by 60 dB
PATIENCE_S = 0.15  # how late a block may be before the card loses samples


def small_room(rate: int) -> NDArray[np.float64]:
    """An echo path with a return loss of about 6 dB: the direct sound, then decaying reflections."""
    random = np.random.default_rng(0)
    return plain_room(rate, random, delay_s=FLIGHT_S, reverberation_s=REVERBERATION_S, direct=0.45, diffuse=0.2)


@dataclass(frozen=True, kw_only=True, eq=False)
class SimulatedCard:
    """A device that runs in real time with no hardware. Its loudspeakers stand in one place."""

    rate: int = 48_000
    response: NDArray[np.floating] | None = None  # the echo path; `small_room` if None
    near: NDArray[np.floating] | None = None  # a local talker, from the stream's start
    noise_db: float = -80
    name: str = "simulated"
    max_inputs: int = 2
    max_outputs: int = 2

    def __post_init__(self) -> None:
        require_between("rate", self.rate, MIN_RATE, MAX_RATE, whole=True)
        require_between("noise_db", self.noise_db, -math.inf, 0)
        for name in "max_inputs", "max_outputs":
            require_between(name, getattr(self, name), 1, MAX_MIC_CHANNELS, whole=True)
        for name in "response", "near":  # a fault that showed only in the card's thread would be far from its cause
            if (signal := getattr(self, name)) is not None:
                object.__setattr__(self, name, _mono(name, signal))

    def with_more_slack(self, direction: Direction) -> None:
        return None

    def connect(self, exchange: Exchange, *, inputs: int, outputs: int) -> "_Connection":
        room = Room(small_room(self.rate) if self.response is None else self.response, self.near, self.noise_db)
        return _Connection(room, self.rate, exchange, inputs, outputs)


def _mono(name: str, signal: ArrayLike) -> NDArray[np.float32]:
    frames = samples.checked_frames(name, signal)
    if frames.shape[1] != 1:
        raise InputError(Parameter(name), f" must have one channel, not {frames.shape[1]}")
    return frames[:, 0]


class _Connection:
    backlogged = False

    def __init__(self, room: Room, rate: int, exchange: Exchange, inputs: int, outputs: int) -> None:
        frames = round(BLOCK_S * rate)
        self._block_s = frames / rate
        self.latency_s = CARD_BLOCKS * self._block_s
        self._closed = threading.Event()
        heard, buffers = np.zeros((frames, inputs), np.float32), np.zeros((CARD_BLOCKS, frames, outputs), np.float32)
        self._thread = threading.Thread(target=self._run, args=(room, exchange, heard, list(buffers)), daemon=True)
        self._thread.start()

    def _run(self, room: Room, exchange: Exchange, heard: Samples, buffers: list[Samples]) -> None:
        due = time.perf_counter()
        while not self._closed.wait(max(0, due - time.perf_counter())):
            missed = time.perf_counter() - due > PATIENCE_S
            due = (time.perf_counter() if missed else due) + self._block_s
            oldest = buffers.pop(0)
            heard[:] = room.hear(oldest.sum(axis=1) / max(1, oldest.shape[1]))[:, None]
            exchange(heard, oldest, missed)
            buffers.append(oldest)

    @property
    def active(self) -> bool:
        return self._thread.is_alive()

    def is_attached(self) -> bool:
        return True

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
