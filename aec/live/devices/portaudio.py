"""Loading and calling PortAudio without being hung by it. No other module imports sounddevice."""

import atexit
import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from aec.errors import RunError
from aec.live.devices.device import Listing
from aec.live.devices.threads import Result, within
from aec.live.devices.windows import WASAPI, with_true_rates

SCAN_LIMIT_S = 10  # listing the devices opens each of them
OPEN_LIMIT_S = 6
CLOSE_LIMIT_S = 1
COM_MULTITHREADED = 0

# PortAudio's list of streams is not thread-safe.
_one_at_a_time = threading.Lock()


@cache
def sounddevice() -> Any:
    """The module, imported late because it cannot be imported without PortAudio."""
    try:
        with _stderr_restored():
            return within(SCAN_LIMIT_S, with_com(lambda: __import__("sounddevice")))
    except TimeoutError:
        raise RunError("the sound system does not answer") from None
    except OSError:
        raise RunError(
            "live audio needs the PortAudio library: install libportaudio2 (Debian, Ubuntu) or portaudio (elsewhere)"
        ) from None


def list_devices() -> list[Listing]:
    """On Windows the defaults are WASAPI's. PortAudio's own are MME's, which are slow and name no device."""
    library = sounddevice()
    hosts, defaults = library.query_hostapis(), tuple(library.default.device)
    for host in hosts:
        if host["name"] == WASAPI and host["devices"]:
            defaults = host["default_input_device"], host["default_output_device"]
    listings = [
        Listing(
            number=device["index"],
            name=device["name"],
            detail=hosts[device["hostapi"]]["name"],
            inputs=device["max_input_channels"],
            outputs=device["max_output_channels"],
            rate=round(device["default_samplerate"]),
            default_input=device["index"] == defaults[0],
            default_output=device["index"] == defaults[1],
        )
        for device in library.query_devices()
    ]
    return with_true_rates(listings)


def list_anew() -> None:
    """PortAudio lists the devices only as it starts. No stream may be open."""
    library = sounddevice()

    def restart() -> None:
        if library._initialized:
            library._terminate()
        library._initialize()

    try:
        with _stderr_restored():
            or_abandon(SCAN_LIMIT_S, restart)
    except (TimeoutError, library.PortAudioError):
        raise RunError("the sound system does not answer") from None


def or_abandon(limit_s: float, job: Callable[[], Result]) -> Result:
    """PortAudio waits for ever on a sound server that has died."""
    try:
        with _one_at_a_time:
            return within(limit_s, with_com(job))
    except TimeoutError:
        skip_shutdown()
        raise


def skip_shutdown() -> None:
    """At exit PortAudio closes every stream, and there is now one that it must not touch."""
    atexit.unregister(sounddevice()._exit_handler)


def with_com(job: Callable[[], Result]) -> Callable[[], Result]:
    """WASAPI needs COM on each thread that calls it, and PortAudio starts that only on the first."""

    def run() -> Result:
        if sys.platform == "win32":
            ctypes.windll.ole32.CoInitializeEx(None, COM_MULTITHREADED)
            _keep_com(ctypes.windll.ole32)
        return job()

    return run


@cache
def _keep_com(ole: Any) -> None:
    ole.CoIncrementMTAUsage(ctypes.byref(ctypes.c_void_p()))  # or COM would end with this thread


@contextlib.contextmanager
def _stderr_restored() -> Iterator[None]:
    """sounddevice points descriptor 2 at nothing while it scans, and a scan that hangs would leave it so."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a windowed program has none
            saved = os.dup(2)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, 2)
        yield
