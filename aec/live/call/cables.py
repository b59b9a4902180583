"""A call's route through virtual cables that the user has installed, such as BlackHole or VB-Cable."""

import re
from concurrent.futures import Future
from dataclasses import replace
from typing import Self

import numpy as np

from aec.errors import InputError, Parameter
from aec.live.devices.card import SoundCard
from aec.live.devices.device import Device, Listing
from aec.live.devices.names import choose
from aec.live.devices.portaudio import list_devices
from aec.live.devices.threads import hurry, raise_failure, spawn
from aec.live.devices.wasapi_loopback import WasapiLoopback
from aec.live.devices.windows import WASAPI, twin
from aec.live.engine.engine import Engine, Feed, Part
from aec.live.transport.bridge import Bridge
from aec.live.transport.ring import Ring
from aec.live.transport.split import SplitStream, play_and_listen
from aec.live.transport.stream import DeviceStream
from aec.settings import Settings

_VB_CABLE = re.compile(r"VB-Audio (?:Virtual )?Cable(?: ([A-D]))?\)")  # the driver, whatever its ends are called
_END = re.compile(r" (Input|Output|In 16 ?ch) \(.*", re.IGNORECASE)  # MME cuts off what follows


class NamedCables:
    """On Windows the loudspeaker can be listened to, so a speaker cable is not needed, and a VB-Cable is found."""

    def __init__(
        self,
        speaker_cable: str | None,
        microphone_cable: str | None,
        *,
        input_device: str | None,
        output_device: str | None,
        rate: int | None,
        buffer_ms: float,
    ) -> None:
        self._devices = devices = list_devices()
        from_app = None if speaker_cable is None else choose(devices, speaker_cable, "input")
        to_app = self._only_vb_cable() if microphone_cable is None else choose(devices, microphone_cable, "output")
        self.card = SoundCard.find(input_device, output_device, rate=rate, buffer_ms=buffer_ms)
        self.speaker_cable = from_app and replace(self.card, input=from_app, output=None)
        self.microphone_cable = replace(self.card, input=None, output=to_app)
        speaker = self._other_end(from_app) if from_app else self.card.sides[1].name
        self.advice = f"{speaker!r} as the speaker and {self._other_end(to_app)!r} as the microphone"
        if from_app and self._cable(from_app) == self._cable(to_app):
            raise InputError(f"{from_app.name!r} cannot carry both directions: a call needs two different cables")
        for option, side in zip(("input_device", "output_device"), self.card.sides, strict=True):
            if self._cable(side) in (self._cable(end) for end in (from_app, to_app) if end):
                problem = f"{side.name!r} is a cable, so the call would feed itself"
                raise InputError(f"{problem}: name a real ", Parameter(option))

    def loopback(self) -> WasapiLoopback:
        named = self.card.sides[1]
        if not (speaker := named if named.detail == WASAPI else twin(self._devices, named, WASAPI)):
            raise InputError(f"WASAPI cannot listen to {named}: name another ", Parameter("output_device"))
        if speaker.rate != self.card.rate:
            raise InputError(f"{speaker.name!r} cannot be listened to at {self.card.rate} Hz, only at {speaker.rate}")
        return WasapiLoopback(speaker)

    def _only_vb_cable(self) -> Listing:
        ends = [each for each in self._devices if each.outputs and _VB_CABLE.search(each.name)]
        if len(set(map(self._cable, ends))) != 1:
            raise InputError("install VB-Cable, or name one virtual cable with ", Parameter("microphone_cable"))
        return choose(ends, "", "output")

    def _cable(self, end: Listing) -> str:
        """What all ends of a cable are called alike."""
        driver = _VB_CABLE.search((twin(self._devices, end, WASAPI) or end).name)
        return "-".join(filter(None, ("CABLE", driver[1]))) if driver else _END.sub("", end.name)

    def _other_end(self, end: Listing) -> str:
        cable = self._cable(end)
        return cable if cable == end.name else f"{cable} {'Input' if end.inputs else 'Output'}"


def cable_engine(route: NamedCables, settings: Settings, *, duration_s: float | None = None) -> Engine:
    """far end → canceller → bridge → microphone cable"""
    card = route.card
    feed, parts = _played_from(route.speaker_cable, card) if route.speaker_cable else _overheard(route.loopback(), card)
    to_app = Bridge(card.rate, min(2, route.microphone_cable.max_outputs))  # an app may take either channel
    engine = Engine(feed, settings, duration_s=duration_s)
    engine.outlets.append(lambda block: to_app.push(np.repeat(block.out, to_app.channels, axis=1)))
    parts += [to_app, DeviceStream(route.microphone_cable, inputs=0, source=to_app)]
    for part in parts:
        engine.attach(part)
    return engine


def _played_from(cable: SoundCard, card: SoundCard) -> tuple[Feed, list[Part]]:
    from_app = Bridge(card.rate, min(2, card.max_outputs, cable.max_inputs))
    return play_and_listen(card, from_app), [from_app, _Intake(cable, from_app)]


def _overheard(loopback: Device, card: SoundCard) -> tuple[Feed, list[Part]]:
    """Silence is played all the while, since a loopback would stop, and lose its place, whenever apps are quiet."""
    silence = DeviceStream(replace(card, input=None), inputs=0, source=Ring(1, 1))
    far = DeviceStream(loopback, inputs=loopback.max_inputs)
    return SplitStream(replace(card, output=None), far, lead_s=0), [silence]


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
