"""The live interface for programs that talk and listen."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from aec import samples
from aec.errors import InputError, Parameter, RunError
from aec.live.devices.card import SoundCard
from aec.live.devices.device import Device
from aec.live.engine.engine import Engine
from aec.live.engine.status import Status
from aec.live.outlets.inbox import Inbox
from aec.live.transport.playback import Playback
from aec.live.transport.split import play_and_listen
from aec.settings import MAX_RATE, MIN_RATE, Settings, require_between

POLL_S = 0.02  # how often a waiting caller looks for a failure


class Conversation:
    """Owns the sound devices: `play` queues sound, and `read` gives the microphone without that sound's echo.

    Use it in a `with` block. Any thread may call its methods, and they raise whatever has failed in the audio threads.

    Args:
        device: a `SoundCard` or `SimulatedCard`; the system's default microphone and loudspeaker if None.
        sample_rate: of the blocks that are read, and of played sound unless `play` is told otherwise.
        block_ms: the length of a block that is read.
        dtype: of those blocks, "float32" or "int16".
        stereo: whether to play two channels rather than one.
        options: those of `EchoCanceller`.
    """

    def __init__(
        self,
        device: Device | None = None,
        *,
        sample_rate: int = 16_000,
        block_ms: float = 20,
        dtype: str = "float32",
        stereo: bool = False,
        **options: Any,
    ) -> None:
        settings = Settings(sample_rate=sample_rate, **options)
        require_between("block_ms", block_ms, 1, 1_000)
        if dtype not in ("float32", "int16"):
            raise InputError(Parameter("dtype"), f" must be 'float32' or 'int16', not {dtype!r}")
        device = device or SoundCard.find()
        self.sample_rate = int(sample_rate)
        self._example = np.zeros(round(block_ms * sample_rate / 1000), dtype)
        self._playback = playback = Playback(device.rate, min(1 + stereo, device.max_outputs))
        self._inbox = Inbox(device.rate, self.sample_rate, len(self._example))
        self._engine = Engine(play_and_listen(device, self._playback), settings)
        self._engine.outlets += [self._inbox.receive, lambda _: playback.refill()]  # `self` would make a cycle
        self._engine.attach(self._inbox)
        self._started = False

    def __enter__(self) -> Self:
        if self._started:
            raise RunError("a Conversation runs only once")
        self._engine.__enter__()
        self._started = True
        return self

    def __exit__(self, *exception: Any) -> None:
        self._engine.__exit__(*exception)

    @property
    def status(self) -> Status:
        return self._engine.status

    @property
    def queued_s(self) -> float:
        """How much is still to be played."""
        return self._playback.queued_s

    @property
    def played_s(self) -> float:
        """How much has gone to the loudspeaker so far, not counting silence between utterances."""
        return self._playback.played_s

    def play(self, audio: NDArray[Any] | bytes, *, sample_rate: int | None = None) -> None:
        """Queue a copy of `(n,)` or `(n, channels)` samples, float or int16, or of mono int16 bytes. Never waits."""
        self._require_running()
        rate = self.sample_rate if sample_rate is None else sample_rate
        require_between("sample_rate", rate, MIN_RATE, MAX_RATE, whole=True)
        self._playback.add(_as_frames(audio), int(rate))

    def interrupt(self) -> float:
        """Stop playing with the device's next block, and return the seconds of queued sound that were dropped."""
        self._require_running()
        dropped_s = self.queued_s
        self._playback.clear()
        return dropped_s

    def drain(self) -> None:
        """Wait until all that is queued has been played or interrupted."""
        while not self._has_ended() and self.queued_s > 0:
            self._engine.wait(POLL_S)

    def read(self) -> NDArray[Any]:
        """Wait for the next block of the cleaned microphone, of shape `(n,)`."""
        for block in self:
            return block
        raise RunError("the conversation has ended")

    async def aread(self) -> NDArray[Any]:
        """`read` for asyncio. Cancelling it loses no block."""
        async for block in self:
            return block
        raise RunError("the conversation has ended")

    def __iter__(self) -> Iterator[NDArray[Any]]:
        while not self._has_ended():
            if (block := self._take()) is None:
                self._inbox.wait(POLL_S)
            else:
                yield block

    async def __aiter__(self) -> AsyncIterator[NDArray[Any]]:
        while not self._has_ended():
            if (block := self._take()) is None:
                await asyncio.to_thread(self._inbox.wait, POLL_S)
            else:
                yield block

    def _take(self) -> NDArray[Any] | None:
        block = self._inbox.take()
        return None if block is None else samples.like(block, self._example)

    def _has_ended(self) -> bool:
        if not self._started:
            raise RunError("a Conversation starts in a `with` statement")
        return self._engine.wait(0)

    def _require_running(self) -> None:
        if self._has_ended():
            raise RunError("the conversation has ended")


def _as_frames(audio: NDArray[Any] | bytes) -> NDArray[np.float32]:
    frames = samples.checked_frames("audio", samples.as_array("audio", audio))
    if frames.shape[1] > 2:
        raise InputError(f"audio must have one or two channels, not {frames.shape[1]}; frames come first")
    return frames
