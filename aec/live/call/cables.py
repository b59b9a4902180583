"""A call's route through virtual cables that the user has installed, such as BlackHole or VB-Cable."""

import re
from dataclasses import replace

from aec.errors import InputError, Parameter
from aec.live.devices.card import SoundCard
from aec.live.devices.names import Listing, choose
from aec.live.devices.portaudio import list_devices


class NamedCables:
    keeper = None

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


# Windows names a cable's two ends "CABLE-A Input (…)" and "CABLE-A Output (…)", and MME cuts off what follows.
_END = re.compile(r" (Input|Output) \(.*")


def _cable(device: Listing) -> str:
    return _END.sub("", device.name)


def _far_end(device: Listing) -> str:
    return _END.sub(lambda end: " Input" if end[1] == "Output" else " Output", device.name)
