"""A `Line` in a Pipecat pipeline. It needs the `pipecat` extra."""

import asyncio
from typing import Any

from pipecat.audio.filters.base_audio_filter import BaseAudioFilter
from pipecat.frames.frames import FilterControlFrame, FilterEnableFrame, Frame, InterruptionFrame, OutputAudioRawFrame
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor

from aec import samples
from aec.line.line import Line
from aec.settings import Settings

STALLED_S = 2.0  # a transport sends in real time, so this much in the queue means that the microphone has stopped


class EchoFilter(BaseAudioFilter):
    """Give it to the transport as `audio_in_filter`, and put its `reference()` right after `transport.output()`.

    Args:
        options: as for `EchoCanceller`. The transport sets the sample rate.
    """

    def __init__(self, **options: Any) -> None:
        Settings(**options)  # a bad option fails here, and not in a task of the pipeline
        self.line: Line | None = None  # while the pipeline runs
        self._options = options
        self._enabled = True

    def reference(self) -> FrameProcessor:
        """The processor that tells this filter what the bot has said."""
        return _Reference(self)

    async def start(self, sample_rate: int) -> None:
        # In a thread, since the first line of a process loads the kernels, or compiles them.
        self.line = await asyncio.to_thread(Line, **{**self._options, "sample_rate": sample_rate})

    async def stop(self) -> None:
        self.line = None

    async def process_frame(self, frame: FilterControlFrame) -> None:
        if isinstance(frame, FilterEnableFrame):
            self._enabled = frame.enable

    async def filter(self, audio: bytes) -> bytes:
        if self.line is None:
            return audio
        cleaned = self.line.receive(audio)  # also while disabled, since this is the line's clock
        return cleaned if self._enabled else audio


class _Reference(FrameProcessor):
    def __init__(self, echo_filter: EchoFilter) -> None:
        super().__init__(name="aec reference")
        self._filter = echo_filter

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if (line := self._filter.line) and direction is FrameDirection.DOWNSTREAM:
            if isinstance(frame, InterruptionFrame) or line.queued_s > STALLED_S:
                line.interrupt()
            if isinstance(frame, OutputAudioRawFrame):
                played = samples.from_pcm(samples.as_array("far", frame.audio, frame.num_channels))
                line.send(played.mean(axis=1), sample_rate=frame.sample_rate)
        await self.push_frame(frame, direction)
