"""Real sound cards, through PortAudio. No other module imports sounddevice."""

import atexit
import contextlib
import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from aec.errors import InputError, RunError
from aec.live.device import BLOCK_S, Exchange
from aec.live.names import Listing, choose
from aec.live.ring import Samples
from aec.live.threads import Result, within
from aec.settings import BUFFER_MS, MAX_RATE, MIN_RATE, require_between

SCAN_LIMIT_S = 10  # listing the devices opens each of them
OPEN_LIMIT_S = 6
CLOSE_LIMIT_S = 1


def sounddevice() -> Any:
    """The module, imported late because it cannot be imported without PortAudio."""
    try:
        return within(SCAN_LIMIT_S, lambda: __import__("sounddevice"))
    except TimeoutError:
        raise RunError("the sound system does not answer") from None
    except OSError:
        raise RunError(
            "live audio needs the PortAudio library: install libportaudio2 (Debian, Ubuntu) or portaudio (elsewhere)"
        ) from None


def list_devices() -> list[Listing]:
    library = sounddevice()
    default_input, default_output = library.default.device
    return [
        Listing(
            number=device["index"],
            name=device["name"],
            detail=library.query_hostapis(device["hostapi"])["name"],
            inputs=device["max_input_channels"],
            outputs=device["max_output_channels"],
            rate=round(device["default_samplerate"]),
            default_input=device["index"] == default_input,
            default_output=device["index"] == default_output,
        )
        for device in library.query_devices()
    ]


@dataclass(frozen=True, kw_only=True)
class SoundCard:
    """A microphone, a loudspeaker, or one of each in a duplex stream."""

    input: Listing | None = None
    output: Listing | None = None
    rate: int
    buffer_ms: float = BUFFER_MS
    environment: Mapping[str, str] = field(default_factory=dict)  # set while opening, to aim a PulseAudio stream
    label: str = ""

    def __post_init__(self) -> None:
        require_between("rate", self.rate, MIN_RATE, MAX_RATE, whole=True)
        require_between("buffer_ms", self.buffer_ms, 1, 500)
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
        return cls(input=microphone, output=speaker, rate=speaker.rate if rate is None else rate, buffer_ms=buffer_ms)

    @property
    def sides(self) -> list[Listing]:
        return [side for side in (self.input, self.output) if side]

    @property
    def name(self) -> str:
        return self.label or " and ".join(dict.fromkeys(side.name for side in self.sides))

    @property
    def max_inputs(self) -> int:
        return self.input.inputs if self.input else 0

    @property
    def max_outputs(self) -> int:
        return self.output.outputs if self.output else 0

    def connect(self, exchange: Exchange, *, inputs: int, outputs: int) -> "_Connection":
        library = sounddevice()
        try:
            with _environment(self.environment):
                return _or_abandon(OPEN_LIMIT_S, lambda: _Connection(self, exchange, inputs, outputs))
        except TimeoutError:
            raise RunError(f"the sound device {self.name!r} does not answer") from None
        except library.PortAudioError as error:
            if "sample rate" in str(error):
                own_rates = " and ".join({str(side.rate) for side in self.sides})
                raise InputError(f"{self.name!r} cannot run at {self.rate} Hz; its own rate is {own_rates}") from None
            raise RunError(f"cannot open {self.name!r}: {error.args[0]}") from None


class _Connection:
    def __init__(self, card: SoundCard, exchange: Exchange, inputs: int, outputs: int) -> None:
        library = sounddevice()
        self.backlog_s, self._least_wait_s = 0.0, math.inf
        host = card.sides[0].detail
        nothing = np.zeros((card.rate, 0), np.float32)

        def duplex(heard: Samples, to_play: Samples, _: int, time: Any, status: Any) -> None:
            if host == "ALSA":  # the others queue no input, and their time stamps mean little
                wait_s = time.currentTime - time.inputBufferAdcTime
                self._least_wait_s = min(self._least_wait_s, max(0, wait_s))
                self.backlog_s = wait_s - self._least_wait_s
            exchange(heard, to_play, bool(status))

        def input_only(heard: Samples, frames: int, _: Any, status: Any) -> None:
            exchange(heard, nothing[:frames], bool(status))

        def output_only(to_play: Samples, frames: int, _: Any, status: Any) -> None:
            exchange(nothing[:frames], to_play, bool(status))

        if card.input and card.output:
            device = (card.input.number, card.output.number)
            opener = partial(library.Stream, device=device, channels=(inputs, outputs), callback=duplex)
        elif card.input:
            opener = partial(library.InputStream, device=card.input.number, channels=inputs, callback=input_only)
        elif card.output:
            opener = partial(library.OutputStream, device=card.output.number, channels=outputs, callback=output_only)
        self._stream = opener(
            samplerate=card.rate,
            blocksize=0 if "JACK" in host else round(BLOCK_S * card.rate),  # JACK's own period adds no delay
            latency=card.buffer_ms / 1000,
            dtype="float32",
            extra_settings=library.WasapiSettings(auto_convert=True) if "WASAPI" in host else None,
        )
        self.latency_s = float(np.sum(self._stream.latency))
        self._stream.start()

    @property
    def active(self) -> bool:
        try:
            return bool(self._stream.active)
        except sounddevice().PortAudioError:
            return False

    def close(self) -> None:
        with contextlib.suppress(TimeoutError):
            _or_abandon(CLOSE_LIMIT_S, self._stream.close)


def _or_abandon(limit_s: float, job: Callable[[], Result]) -> Result:
    """PortAudio waits for ever on a sound server that has died, and would do so again when shut down at exit."""
    try:
        return within(limit_s, job)
    except TimeoutError:
        atexit.unregister(sounddevice()._exit_handler)
        raise


@contextlib.contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
