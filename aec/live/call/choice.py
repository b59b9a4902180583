"""Which real microphone and loudspeakers a call uses. It only reads the user's choices, and never changes one."""

import contextlib
import json
import logging
import math
import time
from typing import TypeGuard

from aec.errors import InputError
from aec.live.call.folders import state_folder
from aec.live.call.scene import Scene
from aec.live.call.server import Entry, listings
from aec.live.devices.device import Direction
from aec.live.devices.names import choose
from aec.settings import MAX_FAR_CHANNELS

REMEMBERED = 16
MOST_SPEAKERS = MAX_FAR_CHANNELS // 2
MOVING_S = 0.5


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


class Speakers:
    """The one that is named. Or else the default one, and every other that has played since the call began.

    One that has fallen silent stays, since each change of the set begins a new echo path.
    """

    def __init__(self, wanted: str | None) -> None:
        self.named = Named(wanted, "output") if _is_named(wanted) else None
        self._default: str | None = None
        self._moved_at = -math.inf
        self._others: set[str] = set()

    @property
    def settling(self) -> bool:
        """Whether apps may still be on their way to a new default."""
        return time.monotonic() < self._moved_at + MOVING_S

    def pick(self, scene: Scene, default: str | None, microphone: Entry | None, *, in_call: bool) -> list[Entry]:
        if self.named:
            return list(filter(None, [self.named.pick(scene.real_sinks, default)]))
        if self._default and default != self._default:
            self._moved_at = time.monotonic()
        self._default = default
        ends = scene.loudspeakers(microphone)
        if self.settling or not in_call:
            self._others.clear()
        else:
            self._others |= {sink.name for sink in ends if scene.is_playing(sink)}
        others = sorted((sink for sink in ends if sink.name in self._others - {default}), key=lambda sink: sink.name)
        # A default that is a filter is heard at the loudspeaker behind it, once that plays.
        first = [sink for sink in (ends if others else scene.real_sinks) if sink.name == default]
        return (first + others)[:MOST_SPEAKERS]


class DefaultMicrophone:
    """The default source. While that is `aec_microphone`, the one that was the default most lately and is plugged in.

    The server remembers `aec_microphone` as the default over a restart, so the earlier ones are kept in a file.
    """

    def __init__(self) -> None:
        self._file = state_folder() / "microphones.json"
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


def microphone_choice(wanted: str | None) -> Named | DefaultMicrophone:
    return Named(wanted, "input") if _is_named(wanted) else DefaultMicrophone()


def _is_named(device: str | None) -> TypeGuard[str]:
    return device not in (None, "default", "pulse")
