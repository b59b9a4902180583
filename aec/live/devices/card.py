"""Real sound cards, and their streams."""

import contextlib
import math
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from aec.errors import InputError, RunError
from aec.live.devices.device import BLOCK_S, Direction, Exchange, Listing, Samples
from aec.live.devices.names import choose
from aec.live.devices.portaudio import CLOSE_LIMIT_S, OPEN_LIMIT_S, list_devices, or_abandon, skip_shutdown, sounddevice
from aec.live.devices.threads import hurry
from aec.live.devices.windows import WASAPI
from aec.settings import BUFFER_MS, MAX_BUFFER_MS, MAX_RATE, MIN_BUFFER_MS, MIN_RATE, require_between

SERVER_ALIASES = {"default", "pulse", "pipewire"}  # ALSA's names for the sound server
SERVER_INPUT_MS = 30  # a server queues input itself, and with more PortAudio would take blocks in bursts
MAX_SERVER_INPUT_MS = 240
MAX_GROWN_BUFFER_MS = 160
CORE_AUDIO_SHARE = 0.25  # of the buffer: there the latency is the length of a block, and a round trip waits for four
TIMED_OUT = -9987  # PortAudio's paTimedOut
WASAPI_RAW = 1  # and its eStreamOptionRaw
BACKLOG_BLOCKS = 30  # late blocks in a row; a few are only a hiccup being caught up


@dataclass(frozen=True, kw_only=True)
class SoundCard:
    """A microphone, a loudspeaker, or one of each in a duplex stream."""

    input: Listing | None = None
    output: Listing | None = None
    rate: int
    buffer_ms: float = BUFFER_MS
    server_input_ms: float = SERVER_INPUT_MS  # the input's buffer instead, on a sound server

    def __post_init__(self) -> None:
        require_between("rate", self.rate, MIN_RATE, MAX_RATE, whole=True)
        require_between("buffer_ms", self.buffer_ms, MIN_BUFFER_MS, MAX_BUFFER_MS)
        if self.input and self.output and self.input.detail != self.output.detail:
            raise InputError(f"{self.input} and {self.output} cannot share a stream: choose two of one host API")

    @classmethod
    def find(
        cls,
        input_device: str | int | None = None,
        output_device: str | int | None = None,
        *,
        rate: int | None = None,
        buffer_ms: float = BUFFER_MS,
    ) -> "SoundCard":
        """A duplex pair by name, part of a name or number. What is left out is the system's default."""
        devices = list_devices()
        microphone, speaker = choose(devices, input_device, "input"), choose(devices, output_device, "output")
        if microphone.detail == WASAPI and output_device is not None:  # one name's choice of a host API holds for both
            microphone = choose(devices, input_device, "input", speaker.detail)
        elif input_device is not None:
            speaker = choose(devices, output_device, "output", microphone.detail)
        return cls(input=microphone, output=speaker, rate=speaker.rate if rate is None else rate, buffer_ms=buffer_ms)

    @property
    def sides(self) -> list[Listing]:
        return [side for side in (self.input, self.output) if side]

    @property
    def name(self) -> str:
        return " and ".join(dict.fromkeys(side.name for side in self.sides))

    @property
    def max_inputs(self) -> int:
        return self.input.inputs if self.input else 0

    @property
    def max_outputs(self) -> int:
        return self.output.outputs if self.output else 0

    @property
    def latencies_s(self) -> tuple[float, float]:
        """What to ask of PortAudio for the input and the output."""
        if self.sides[0].detail == "Core Audio":
            output_s = max(BLOCK_S, CORE_AUDIO_SHARE * self.buffer_ms / 1000)
        else:
            output_s = max(BLOCK_S, self.buffer_ms / 1000 - BLOCK_S)  # PortAudio adds a block
        return self.server_input_ms / 1000 if self.sides[0].name in SERVER_ALIASES else output_s, output_s

    def halves(self) -> "tuple[SoundCard, SoundCard] | None":
        """The microphone and the loudspeaker apart, unless they are sure to share a clock."""
        if not (self.input and self.output) or "JACK" in self.input.detail:
            return None
        if self.input == self.output and self.input.name not in SERVER_ALIASES:
            return None
        return replace(self, output=None), replace(self, input=None)

    def with_more_slack(self, direction: Direction) -> "SoundCard | None":
        if direction == "input" and self.sides[0].name in SERVER_ALIASES:
            return replace(self, server_input_ms=min(2 * self.server_input_ms, MAX_SERVER_INPUT_MS))
        if "JACK" in self.sides[0].detail or self.buffer_ms >= MAX_GROWN_BUFFER_MS:  # JACK's server sets its own
            return None
        return replace(self, buffer_ms=min(2 * self.buffer_ms, MAX_GROWN_BUFFER_MS))

    def connect(self, exchange: Exchange, *, inputs: int, outputs: int) -> "_Connection":
        library = sounddevice()
        try:
            return or_abandon(OPEN_LIMIT_S, lambda: _Connection(self, exchange, inputs, outputs))
        except TimeoutError:
            raise RunError(f"the sound device {self.name!r} does not answer") from None
        except library.PortAudioError as error:
            if "sample rate" in str(error):
                own_rates = " and ".join({str(side.rate) for side in self.sides})
                raise InputError(f"{self.name!r} cannot run at {self.rate} Hz; its own rate is {own_rates}") from None
            raise RunError(f"cannot open {self.name!r}: {error}") from None


class _Connection:
    def __init__(self, card: SoundCard, exchange: Exchange, inputs: int, outputs: int) -> None:
        library = sounddevice()
        self._late_blocks = 0
        self._exchange = exchange
        self._nothing = np.zeros((card.rate, 0), np.float32)
        self._host = card.sides[0].detail
        self._wants_raw = self._host == WASAPI and not card.output
        input_s, output_s = card.latencies_s
        if card.input and card.output:
            layout: tuple[Any, ...] = (card.input.number, card.output.number), (inputs, outputs), (input_s, output_s)
            opener = partial(library.Stream, callback=self._duplex)
        elif card.input:
            layout, opener = (card.input.number, inputs, input_s), partial(library.InputStream, callback=self._input)
        elif card.output:
            layout = card.output.number, outputs, output_s
            opener = partial(library.OutputStream, callback=self._output)
        self._open = partial(
            opener,
            **dict(zip(("device", "channels", "latency"), layout, strict=True)),
            samplerate=card.rate,
            blocksize=0 if "JACK" in self._host else round(BLOCK_S * card.rate),  # JACK's own period adds no delay
            dtype="float32",
            extra_settings=library.WasapiSettings(auto_convert=True) if self._host == WASAPI else None,
        )
        hurry(real_time=True)  # the callback's thread inherits this
        self._longest_wait_s = self._longest_pause_s = self._called_at = math.inf
        try:
            self._stream = self._start()
        except library.PortAudioError as error:
            if TIMED_OUT not in error.args:
                raise
            self._stream = self._start()  # PortAudio allows one second, which a stalled server overruns
        self.latency_s = float(np.sum(self._stream.latency))
        self._longest_wait_s = np.ravel(self._stream.latency)[0] + BLOCK_S / 2  # past this PortAudio polls in a spin
        if self._host == WASAPI:  # it flags no gap, but a callback that comes later than the buffer lasts has made one
            self._longest_pause_s = float(np.min(self._stream.latency))

    def _open_raw(self) -> Any:
        """Only a raw stream bypasses a laptop's own gate and echo canceller. Not every driver offers one."""
        if not self._wants_raw:
            return None
        settings = sounddevice().WasapiSettings(auto_convert=True)
        settings._streaminfo.streamOption = WASAPI_RAW  # sounddevice has no keyword for it
        try:
            return self._open(extra_settings=settings)
        except sounddevice().PortAudioError:
            return None

    def _start(self) -> Any:
        stream = self._open_raw() or self._open()
        try:
            stream.start()
        except sounddevice().PortAudioError:
            skip_shutdown()  # closing it would cancel its thread a second time, which can crash
            raise
        return stream

    @property
    def active(self) -> bool:
        try:
            return bool(self._stream.active)
        except sounddevice().PortAudioError:
            return False

    @property
    def backlogged(self) -> bool:
        return self._late_blocks >= BACKLOG_BLOCKS

    def is_attached(self) -> bool:
        if "JACK" not in self._host:  # only there does a stream run on without its device
            return True
        try:
            with contextlib.suppress(TimeoutError):
                or_abandon(CLOSE_LIMIT_S, lambda: self._open().close())
        except sounddevice().PortAudioError:
            return False
        return True

    def close(self) -> None:
        self._exchange = lambda heard, to_play, glitch: to_play.fill(0)  # a stream that will not close may wake again
        with contextlib.suppress(TimeoutError):
            or_abandon(CLOSE_LIMIT_S, self._stream.close)

    def _had_gap(self, status: Any) -> bool:
        previous, self._called_at = self._called_at, perf_counter()
        return bool(status) or self._called_at - previous > self._longest_pause_s

    def _duplex(self, heard: Samples, to_play: Samples, _: int, time: Any, status: Any) -> None:
        if self._host == "ALSA":  # the others queue no input, and their time stamps mean little
            late = time.currentTime - time.inputBufferAdcTime > self._longest_wait_s
            self._late_blocks = self._late_blocks + 1 if late else 0
        self._exchange(heard, to_play, self._had_gap(status))

    def _input(self, heard: Samples, frames: int, _: Any, status: Any) -> None:
        self._exchange(heard, self._nothing[:frames], self._had_gap(status))

    def _output(self, to_play: Samples, frames: int, _: Any, status: Any) -> None:
        self._exchange(self._nothing[:frames], to_play, self._had_gap(status))
