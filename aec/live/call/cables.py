"""A call's route through virtual cables that the user has installed, such as BlackHole or VB-Cable."""

import re
from concurrent.futures import Future
from dataclasses import replace
from typing import Self

import numpy as np

from aec.errors import InputError, Parameter
from aec.live.devices.card import SoundCard
from aec.live.devices.device import Device
from aec.live.devices.names import Listing, choose
from aec.live.devices.portaudio import list_devices
from aec.live.devices.threads import hurry, raise_failure, spawn
from aec.live.engine.engine import Engine
from aec.live.transport.bridge import Bridge
from aec.live.transport.split import play_and_listen
from aec.live.transport.stream import DeviceStream
from aec.settings import Settings


class NamedCables:
    def __init__(
        self,
        speaker_cable: str,
        microphone_cable: str,
        *,
        input_device: str | None,
        output_device: str | None,
        rate: int | None,
        buffer_ms: float,
    ) -> None:
        devices = list_devices()
        from_app, to_app = choose(devices, speaker_cable, "input"), choose(devices, microphone_cable, "output")
        self.card = SoundCard.find(input_device, output_device, rate=rate, buffer_ms=buffer_ms)
        self.speaker_cable = replace(self.card, input=from_app, output=None)
        self.microphone_cable = replace(self.card, input=None, output=to_app)
        self.advice = f"{_far_end(from_app)!r} as the speaker and {_far_end(to_app)!r} as the microphone"
        if _cable(from_app) == _cable(to_app):
            raise InputError(f"{from_app.name!r} cannot carry both directions: a call needs two different cables")
        for option, side in zip(("input_device", "output_device"), self.card.sides, strict=True):
            if _cable(side) in (_cable(from_app), _cable(to_app)):
                problem = f"{side.name!r} is a cable, so the call would feed itself"
                raise InputError(f"{problem}: name a real ", Parameter(option))


def cable_engine(route: NamedCables, settings: Settings, *, duration_s: float | None = None) -> Engine:
    """speaker cable → bridge → card → canceller → bridge → microphone cable"""
    from_app = Bridge(route.card.rate, min(2, route.card.max_outputs, route.speaker_cable.max_inputs))
    to_app = Bridge(route.card.rate, min(2, route.microphone_cable.max_outputs))  # an app may take either channel
    engine = Engine(play_and_listen(route.card, from_app), settings, duration_s=duration_s)
    engine.outlets.append(lambda block: to_app.push(np.repeat(block.out, to_app.channels, axis=1)))
    cables = DeviceStream(route.microphone_cable, inputs=0, source=to_app), _Intake(route.speaker_cable, from_app)
    for part in (from_app, to_app, *cables):
        engine.attach(part)
    return engine


class _Intake(DeviceStream):
    """An input stream with a thread that pushes its sound across a bridge."""

    def __init__(self, device: Device, bridge: Bridge) -> None:
        super().__init__(device, inputs=bridge.channels)
        self._bridge = bridge
        self._pump: Future[None]

    def __enter__(self) -> Self:
        super().__enter__()
        self._pump = spawn(self._push)
        return self

    def check(self) -> None:
        super().check()
        raise_failure(self._pump)

    def _push(self) -> None:
        hurry(real_time=True)
        while not self._closing.is_set():
            self._bridge.push(self.take()[0])


# Windows names a cable's two ends "CABLE-A Input (…)" and "CABLE-A Output (…)", and MME cuts off what follows.
_END = re.compile(r" (Input|Output) \(.*")


def _cable(device: Listing) -> str:
    return _END.sub("", device.name)


def _far_end(device: Listing) -> str:
    return _END.sub(lambda end: " Input" if end[1] == "Output" else " Output", device.name)
