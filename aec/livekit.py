"""A `Line` in a session of LiveKit Agents. It needs the `livekit` extra."""

from typing import Any

from livekit import rtc
from livekit.agents import AgentSession
from livekit.agents.voice.io import AudioOutput, AudioOutputCapabilities

from aec import Line
from aec.adapter import Adapter

SKIPPED_BY_A_PAUSE_S = 0.2  # a room's output throws away the queue of its `AudioSource`, which is this long


class EchoFilter(rtc.FrameProcessor[rtc.AudioFrame]):
    """Give it to the session's room as `noise_cancellation`. It listens to the session's output by itself.

    Args:
        session: whose speech is to be removed from the microphone.
        options: as for `EchoCanceller`. The frames set the sample rate.
    """

    def __init__(self, session: AgentSession, **options: Any) -> None:
        self._adapter = Adapter(options)
        self._session = session
        self._enabled = True
        Line(**options)  # loads the kernels now, and not while sound flows
        # The output exists only once the session starts, and a greeting may take hold of it before `start` returns.
        session.on("speech_created", self._listen_to_the_output)

    @property
    def line(self) -> Line | None:
        """From the microphone's first frame, until the session ends."""
        return self._adapter.line

    @property
    def enabled(self) -> bool:
        return self._enabled

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self._enabled = value

    def _process(self, frame: rtc.AudioFrame) -> rtc.AudioFrame:
        if not self._enabled:
            return frame
        cleaned = self._adapter.receive(_pcm(frame), frame.sample_rate, frame.num_channels)
        data = bytearray(cleaned.repeat(frame.num_channels))  # LiveKit's gain control then writes into it
        return rtc.AudioFrame(data, frame.sample_rate, frame.num_channels, len(cleaned), userdata=frame.userdata)

    def _close(self) -> None:
        self._adapter.close()

    def _listen_to_the_output(self, _: object) -> None:
        first = output = self._session.output.audio
        while output and not (isinstance(output, _Reference) and output.adapter is self._adapter):
            output = output.next_in_chain
        if first and not output:
            self._session.output.audio = _Reference(self._adapter, first)


class _Reference(AudioOutput):
    """Passes everything on, and tells the adapter what is played."""

    def __init__(self, adapter: Adapter, output: AudioOutput) -> None:
        super().__init__(label="aec reference", capabilities=AudioOutputCapabilities(pause=True), next_in_chain=output)
        self.adapter = adapter
        self._segment_s, self._flushed = 0.0, True  # positions count from the first frame after a flush
        self._stopped_at_s: float | None = None  # what the output has reported since the last pause

    @property
    def sample_rate(self) -> int | None:
        return self.next_in_chain.sample_rate

    async def capture_frame(self, frame: rtc.AudioFrame) -> None:
        await self.next_in_chain.capture_frame(frame)  # first, since a room's output waits here for a listener
        await super().capture_frame(frame)
        if self._flushed:
            self._segment_s, self._flushed, self._stopped_at_s = 0.0, False, None
        self._segment_s += frame.duration
        self.adapter.send(_pcm(frame), frame.sample_rate, frame.num_channels)

    def flush(self) -> None:
        super().flush()
        self.next_in_chain.flush()
        self._flushed = True

    def clear_buffer(self) -> None:
        self.next_in_chain.clear_buffer()
        self.adapter.interrupt()

    def pause(self) -> None:
        super().pause()
        if self.can_pause:
            self.adapter.pause()

    def on_playback_progressed(self, *, started_at: float, offset: float, duration: float) -> None:
        """An output reports so where a pause has stopped it. No clock can tell, if it has run dry before."""
        super().on_playback_progressed(started_at=started_at, offset=offset, duration=duration)
        if self.adapter.paused:
            self._stopped_at_s = offset + duration

    def resume(self) -> None:
        super().resume()
        stopped_at_s, self._stopped_at_s = self._stopped_at_s, None
        self.adapter.resume(None if stopped_at_s is None else self._segment_s - stopped_at_s - SKIPPED_BY_A_PAUSE_S)


def _pcm(frame: rtc.AudioFrame) -> memoryview:
    """A frame's buffer may be longer than its sound."""
    return frame.data[: frame.samples_per_channel * frame.num_channels]
