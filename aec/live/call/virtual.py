"""The virtual devices of `aec call` on Linux."""

import contextlib
import os
import re
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from aec.errors import InputError, RunError
from aec.live.call import pulse
from aec.live.call.guard import keep_in_place
from aec.live.devices.card import SoundCard
from aec.live.devices.names import Listing, choose
from aec.live.devices.portaudio import list_devices
from aec.live.devices.threads import raise_failure

SPEAKER, MICROPHONE = "aec_speaker", "aec_microphone"
CLEAN = "aec_internal"  # the sink whose monitor is offered as the microphone
OWN_DEVICES = {SPEAKER, f"{SPEAKER}.monitor", CLEAN, f"{CLEAN}.monitor", MICROPHONE}
RATE = 48_000


class VirtualDevices:
    """Makes `aec_speaker` and `aec_microphone`, and offers the three devices that a call needs."""

    advice = f"{SPEAKER} as the speaker and {MICROPHONE} as the microphone"
    xruns = 0

    def __init__(
        self, *, input_device: str | None, output_device: str | None, rate: int | None, buffer_ms: float
    ) -> None:
        plugin = next((device for device in list_devices() if device.name == "pulse"), None)
        _clear_leftovers()
        self.microphone = _choose_real("source", input_device)
        self.speaker = _choose_real("sink", output_device)
        self.keeper = self
        self._owner = _identity(os.getpid())
        self._guard: Future[None]
        if not plugin:
            raise RunError("PortAudio cannot reach the sound server without ALSA's plugin: install libasound2-plugins")
        both = SoundCard(input=plugin, output=plugin, rate=rate or RATE, buffer_ms=buffer_ms)
        roomy = replace(both, buffer_ms=2 * buffer_ms)  # a gap here lets echo out; slack here does not delay the mic
        self.card = self._aim(roomy, "devices", source=self.microphone.name, sink=self.speaker.name)
        self.speaker_cable = self._aim(replace(both, output=None), "from app", source=f"{SPEAKER}.monitor")
        mono = replace(plugin, outputs=1)  # PipeWire would mix two channels down 3 dB too loud
        self.microphone_cable = self._aim(replace(both, input=None, output=mono), "to app", sink=CLEAN)

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.callback(self._remove)
            self._create()
            self._guard = stack.enter_context(keep_in_place(self._owner))
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def check(self) -> None:
        raise_failure(self._guard)

    def _aim(self, card: SoundCard, role: str, **homes: str) -> SoundCard:
        """Each stream carries the names of its devices, which is all that the guard needs to know."""
        tags = {"application.name": f"aec call ({role})", "aec.owner": self._owner}
        tags |= {f"aec.{kind}": name for kind, name in homes.items()}
        tags["node.dont-reconnect"] = "true"  # PipeWire then never moves it; a move back can get lost there
        environment = {f"PULSE_{kind.upper()}": name for kind, name in homes.items()}
        environment["PULSE_PROP_OVERRIDE"] = " ".join(f'{key}="{value}"' for key, value in tags.items())
        return replace(card, environment=environment, label=" and ".join(homes.values()))

    def _create(self) -> None:
        def properties(name: str) -> str:
            return f"'device.description={name} aec.owner={self._owner}'"

        stereo, mono = "channels=2 channel_map=front-left,front-right", "channels=1 channel_map=mono"
        for name, layout in (SPEAKER, stereo), (CLEAN, mono):
            sink = f"sink_name={name} format=float32le rate={self.card.rate} {layout} norewinds=1"
            pulse.pactl("load-module", "module-null-sink", f"{sink} sink_properties={properties(name)}")
        source = f"master={CLEAN}.monitor source_name={MICROPHONE} {mono}"
        pulse.pactl("load-module", "module-remap-source", f"{source} source_properties={properties(MICROPHONE)}")

    def _remove(self) -> None:
        with contextlib.suppress(RunError):  # the server is gone or frozen; the next start clears what is left
            for number, owner in _modules():
                if owner == self._owner:
                    pulse.pactl("unload-module", number)


def _choose_real(kind: Literal["sink", "source"], wanted: str | None) -> Listing:
    devices = pulse.list_server_devices(kind)
    if taken := [device.name for device in devices if device.name in OWN_DEVICES]:
        raise InputError(f"another program has a sound device named {taken[0]}: remove or rename it")
    devices.sort(key=lambda device: device.name.endswith(".monitor"))  # without a default, a real microphone first
    return choose(devices, None if wanted in ("default", "pulse") else wanted, "output" if kind == "sink" else "input")


def _clear_leftovers() -> None:
    for number, owner in _modules():
        process = owner.partition("-")[0]
        if _identity(int(process)) == owner:
            raise InputError(f"aec call is already running, as process {process}")
        pulse.pactl("unload-module", number)


def _modules() -> list[tuple[str, str]]:
    """The number and owner of each module that any run of this program has loaded, with sources before their sinks."""
    found = re.findall(r"^(\d+)\tmodule-(\S+)\t.*aec\.owner=(\d+-\d+)", pulse.pactl("list", "short", "modules"), re.M)
    return [(number, owner) for number, _, owner in sorted(found, key=lambda module: module[1] != "remap-source")]


def _identity(process: int) -> str:
    """A living process's number and start time, since numbers are reused; empty for a dead one."""
    try:
        state, *fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ""
    return "" if state == "Z" else f"{process}-{fields[18]}"
