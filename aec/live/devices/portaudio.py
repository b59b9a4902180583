"""Loading and calling PortAudio without being hung by it. No other module imports sounddevice."""

import atexit
import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from aec.errors import RunError
from aec.live.devices.names import Listing
from aec.live.devices.threads import Result, within

SCAN_LIMIT_S = 10  # listing the devices opens each of them

# PortAudio's list of streams is not thread-safe.
_one_at_a_time = threading.Lock()


@cache
def sounddevice() -> Any:
    """The module, imported late because it cannot be imported without PortAudio."""
    try:
        with _stderr_restored():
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


def or_abandon(limit_s: float, job: Callable[[], Result]) -> Result:
    """PortAudio waits for ever on a sound server that has died."""
    try:
        with _one_at_a_time:
            return within(limit_s, job)
    except TimeoutError:
        skip_shutdown()
        raise


def skip_shutdown() -> None:
    """At exit PortAudio closes every stream, and there is now one that it must not touch."""
    atexit.unregister(sounddevice()._exit_handler)


@contextlib.contextmanager
def _stderr_restored() -> Iterator[None]:
    """sounddevice points descriptor 2 at nothing while it scans, and a scan that hangs would leave it so."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a windowed program has none
            saved = os.dup(2)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, 2)
        yield
