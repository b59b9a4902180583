"""What Windows knows of its sound devices and PortAudio does not. No other module imports pycaw."""

import contextlib
import os
import sys
import warnings
from functools import cache
from typing import Any, NamedTuple

from aec.live.devices.portaudio import OPEN_LIMIT_S, with_com
from aec.live.devices.threads import within

_RENDER, _CAPTURE = 0, 1
_CONSOLE, _COMMUNICATIONS = 0, 2
_ACTIVE = 1  # of a device, and of an app's session on it


class Endpoints(NamedTuple):
    """Devices by name. Of the defaults, the one for communications comes first."""

    default_inputs: tuple[str, ...] = ()
    default_outputs: tuple[str, ...] = ()
    present: frozenset[str] = frozenset()
    recorders: tuple[tuple[str, str], ...] | None = None  # a device and an app; None if Windows does not tell


def look() -> Endpoints:
    """Nothing, on another system."""
    return within(OPEN_LIMIT_S, with_com(_look)) if sys.platform == "win32" else Endpoints()


@cache
def _pycaw() -> Any:
    sys.coinit_flags = 0  # type: ignore[attr-defined]  # or comtypes would want a single-threaded apartment
    from pycaw import pycaw

    return pycaw


def _look() -> Endpoints:
    enumerator = _pycaw().AudioUtilities.GetDeviceEnumerator()
    from comtypes import COMError

    def defaults(flow: int) -> tuple[str, ...]:
        names = []
        for role in _COMMUNICATIONS, _CONSOLE:
            with contextlib.suppress(COMError):  # there is none
                names.append(_name(enumerator.GetDefaultAudioEndpoint(flow, role)))
        return tuple(dict.fromkeys(names))

    present, recorders = set(), None
    with contextlib.suppress(COMError):  # a device that is just leaving, or Wine, which lists no sessions
        outputs, inputs = (_items(enumerator.EnumAudioEndpoints(flow, _ACTIVE)) for flow in (_RENDER, _CAPTURE))
        present = set(map(_name, outputs + inputs))
        recorders = tuple((_name(device), app) for device in inputs for app in _apps(device))
    return Endpoints(defaults(_CAPTURE), defaults(_RENDER), frozenset(present), recorders)


def _items(collection: Any) -> list[Any]:
    return [collection.Item(index) for index in range(collection.GetCount())]


_names: dict[str, str] = {}  # by id; reading a device's properties is slow


def _name(device: Any) -> str:
    if (key := device.GetId()) not in _names:
        with warnings.catch_warnings(action="ignore"):  # of properties that it cannot read
            _names[key] = _pycaw().AudioUtilities.CreateDevice(device).FriendlyName
    return _names[key]


def _apps(device: Any) -> list[str]:
    import psutil
    from comtypes import CLSCTX_ALL

    pycaw, apps = _pycaw(), []
    manager = device.Activate(pycaw.IAudioSessionManager2._iid_, CLSCTX_ALL, None)
    sessions = manager.QueryInterface(pycaw.IAudioSessionManager2).GetSessionEnumerator()
    for index in range(sessions.GetCount()):
        session = sessions.GetSession(index).QueryInterface(pycaw.IAudioSessionControl2)
        if session.GetState() == _ACTIVE and session.GetProcessId() not in (0, os.getpid()):
            with contextlib.suppress(psutil.Error):
                apps.append(psutil.Process(session.GetProcessId()).name())
    return apps
