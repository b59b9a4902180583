"""A `Line` in a Pipecat pipeline. It needs the `pipecat` extra."""

import asyncio
from typing import Any

from pipecat.audio.filters.base_audio_filter import BaseAudioFilter
from pipecat.frames.frames import FilterControlFrame, FilterEnableFrame, Frame, InterruptionFrame, OutputAudioRawFrame
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor

from aec import Line
from aec.adapter import Adapter


class EchoFilter(BaseAudioFilter):
    """Give it to the transport as `audio_in_filter`, and put its `reference()` right after `transport.output()`.

    Args:
        options: as for `EchoCanceller`. The transport sets the sample rate.
    """

    def __init__(self, **options: Any) -> None:
        self._adapter = Adapter(options)
        self._enabled = True

    @property
    def line(self) -> Line | None:
        """While the pipeline runs."""
        return self._adapter.line

    def reference(self) -> FrameProcessor:
        """The processor that tells this filter what the bot has said."""
        return _Reference(self._adapter)

    async def start(self, sample_rate: int) -> None:
        # In a thread, since the first line of a process loads the kernels, or compiles them. No sound flows yet.
        await asyncio.to_thread(self._adapter.open, sample_rate)

    async def stop(self) -> None:
        self._adapter.close()

    async def process_frame(self, frame: FilterControlFrame) -> None:
        if isinstance(frame, FilterEnableFrame):
            self._enabled = frame.enable

    async def filter(self, audio: bytes) -> bytes:
        if self.line is None:
            return audio
        cleaned = self._adapter.receive(audio, self.line.sample_rate)  # also while disabled: it is the line's clock
        return cleaned.tobytes() if self._enabled else audio


class _Reference(FrameProcessor):
    def __init__(self, adapter: Adapter) -> None:
        super().__init__(name="aec reference")
        self._adapter = adapter

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if direction is FrameDirection.DOWNSTREAM:
            if isinstance(frame, InterruptionFrame):
                self._adapter.interrupt()
            elif isinstance(frame, OutputAudioRawFrame):
                self._adapter.send(frame.audio, frame.sample_rate, frame.num_channels)
        await self.push_frame(frame, direction)
