"""Which real microphone and loudspeaker a call uses. It only reads the user's choices, and never changes one."""

import contextlib
import json
import logging
import os
from pathlib import Path

from aec.errors import InputError
from aec.live.call.server import Entry, listings
from aec.live.devices.device import Direction
from aec.live.devices.names import choose

REMEMBERED = 16


class Named:
    """The device that an option names. Once found it is known by its full name, since numbers change."""

    def __init__(self, wanted: str, direction: Direction) -> None:
        self._wanted, self._direction = wanted, direction
        self._name: str | None = None
        self._warned = False

    def require(self, devices: list[Entry]) -> None:
        """Raise `InputError`, with the candidates, unless just one device is meant."""
        meant = [  # "usb" is a headset's microphone, and not the monitor of its headphones
            device
            for device in devices
            if not getattr(device, "monitor_of_sink_name", None) or self._wanted in (device.name, str(device.index))
        ]
        self._name = choose(listings(meant), self._wanted, self._direction).name

    def pick(self, devices: list[Entry], default: str | None) -> Entry | None:
        if self._name is None:
            try:
                self.require(devices)
            except InputError as error:
                if not self._warned:
                    logging.getLogger("aec").warning("Waiting, since %s.", error)
                self._warned = True
        return next((device for device in devices if device.name == self._name), None)


class DefaultSpeaker:
    def require(self, devices: list[Entry]) -> None:
        """A call can do without one."""

    def pick(self, devices: list[Entry], default: str | None) -> Entry | None:
        return next((device for device in devices if device.name == default), None)


class DefaultMicrophone:
    """The default source. While that is `aec_microphone`, the one that was the default most lately and is plugged in.

    The server remembers `aec_microphone` as the default over a restart, so the earlier ones are kept in a file.
    """

    def __init__(self) -> None:
        self._file = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "aec/microphones.json")
        self._latest_first: list[str] = []
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._latest_first = [str(name) for name in json.loads(self._file.read_text(encoding="utf-8"))]

    def require(self, devices: list[Entry]) -> None:
        """One may be plugged in later."""

    def pick(self, devices: list[Entry], default: str | None) -> Entry | None:
        microphones = [device for device in devices if not device.monitor_of_sink_name]
        if default and any(device.name == default for device in microphones):
            self._remember(default)
        return max(microphones, key=lambda device: (device.name == default, *self._rank(device)), default=None)

    def _rank(self, device: Entry) -> tuple[bool, int, bool, int, int]:
        """After the user's earlier choices, much as the server would choose."""
        unplugged = bool(device.port_active) and device.port_active.available == "no"
        age = self._latest_first.index(device.name) if device.name in self._latest_first else REMEMBERED
        is_hardware = "device.bus" in device.proplist or "device.api" in device.proplist
        priority = device.proplist.get("priority.session", "")
        return not unplugged, -age, is_hardware, int(priority) if priority.isdecimal() else 0, -device.index

    def _remember(self, name: str) -> None:
        if self._latest_first[:1] != [name]:
            self._latest_first = [name, *(other for other in self._latest_first if other != name)][:REMEMBERED]
            with contextlib.suppress(OSError):  # then it is known for this run only
                self._file.parent.mkdir(parents=True, exist_ok=True)
                self._file.write_text(json.dumps(self._latest_first), encoding="utf-8")
