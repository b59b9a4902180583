"""What a loudspeaker plays on Windows, as an input. It takes PyAudioWPatch, since sounddevice's PortAudio has none."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from aec.errors import RunError
from aec.live.devices.device import BLOCK_S, Direction, Exchange, Listing, fold
from aec.live.devices.portaudio import CLOSE_LIMIT_S, OPEN_LIMIT_S, or_abandon


@dataclass(frozen=True)
class WasapiLoopback:
    """It runs at the loudspeaker's own rate, and only while some stream is open on that."""

    speaker: Listing
    max_inputs, max_outputs = 2, 0

    @property
    def name(self) -> str:
        return f"{self.speaker.name} (loopback)"

    @property
    def rate(self) -> int:
        return self.speaker.rate

    def with_more_slack(self, direction: Direction) -> None:
        return None

    def connect(self, exchange: Exchange, *, inputs: int, outputs: int) -> "_Connection":
        try:
            return or_abandon(OPEN_LIMIT_S, lambda: _Connection(self.speaker, exchange, inputs))
        except TimeoutError:
            raise RunError(f"the sound device {self.name!r} does not answer") from None
        except (OSError, LookupError) as error:
            raise RunError(f"cannot listen to what {self.speaker.name!r} plays: {error.args[-1]}") from None


class _Connection:
    backlogged = False

    def __init__(self, speaker: Listing, exchange: Exchange, inputs: int) -> None:
        import pyaudiowpatch

        self._exchange, self._go_on = exchange, pyaudiowpatch.paContinue
        self._library = pyaudiowpatch.PyAudio()
        try:
            loopbacks = {each["name"]: each for each in self._library.get_loopback_device_info_generator()}
            if not (loopback := loopbacks.get(f"{speaker.name} [Loopback]")):
                raise LookupError("Windows does not list it")
            self._mix = fold(loopback["maxInputChannels"], inputs)
            self._stream = self._library.open(
                rate=speaker.rate,
                channels=len(self._mix),
                format=pyaudiowpatch.paFloat32,
                input=True,
                input_device_index=loopback["index"],
                frames_per_buffer=round(BLOCK_S * speaker.rate),
                stream_callback=self._receive,
            )
        except BaseException:
            self._library.terminate()
            raise
        self.latency_s = self._stream.get_input_latency()

    @property
    def active(self) -> bool:
        try:
            return bool(self._stream.is_active())
        except OSError:
            return False

    def is_attached(self) -> bool:
        return True

    def close(self) -> None:
        self._exchange = lambda heard, to_play, glitch: None
        with contextlib.suppress(OSError):
            or_abandon(CLOSE_LIMIT_S, self._library.terminate)  # which closes the stream

    def _receive(self, data: bytes, frames: int, _: Any, status: int) -> tuple[None, int]:
        played = np.frombuffer(data, np.float32).reshape(frames, -1) @ self._mix
        self._exchange(played, played[:, :0], bool(status))
        return None, self._go_on
