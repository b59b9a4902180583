"""Which devices a call uses where it goes through virtual cables, such as BlackHole or VB-Cable."""

import re
from dataclasses import replace

from aec.errors import InputError, Parameter
from aec.live.devices.card import SoundCard
from aec.live.devices.device import Direction, Listing
from aec.live.devices.endpoints import Endpoints
from aec.live.devices.names import choose
from aec.live.devices.portaudio import list_devices
from aec.live.devices.wasapi_loopback import WasapiLoopback
from aec.live.devices.windows import WASAPI, twin

_VB_CABLE = re.compile(r"VB-Audio (?:Virtual )?Cable(?: ([A-D]))?\)")  # the driver, whatever its ends are called
_END = re.compile(r" (Input|Output|In 16 ?ch) \(.*", re.IGNORECASE)  # MME cuts off what follows
_NONE_KNOWN = Endpoints()


class NamedCables:
    """On Windows the loudspeaker can be listened to, so a speaker cable is not needed, and a VB-Cable is found.

    Call apps there use the default devices for communications, and other apps the plain defaults. So the microphone is
    the first of those that is no cable, and both loudspeakers are listened to.
    """

    def __init__(
        self,
        speaker_cable: str | None,
        microphone_cable: str | None,
        *,
        input_device: str | None,
        output_device: str | None,
        rate: int | None,
        buffer_ms: float,
        endpoints: Endpoints = _NONE_KNOWN,
    ) -> None:
        self._devices = devices = list_devices()
        from_app = None if speaker_cable is None else choose(devices, speaker_cable, "input")
        to_app = self._only_vb_cable() if microphone_cable is None else choose(devices, microphone_cable, "output")
        self._to_app, self._cables = to_app, {self._cable(end) for end in (from_app, to_app) if end}
        self._follows = input_device is None, output_device is None
        microphones = self._real("input", endpoints.default_inputs) if input_device is None else []
        speakers = self._real("output", endpoints.default_outputs) if output_device is None else []
        hosts = {choose(devices, *named).detail for named in _named(input_device, output_device)}
        host = next(iter(hosts - {WASAPI}), WASAPI)
        self.card = SoundCard.find(
            (twin(devices, microphones[0], host) or microphones[0]).number if microphones else input_device,
            (twin(devices, speakers[0], host) or speakers[0]).number if speakers else output_device,
            rate=rate,
            buffer_ms=buffer_ms,
        )
        others = [] if from_app else speakers[1:]
        self.speakers = [self.card.sides[1], *others]
        self.speaker_cable = replace(self.card, input=from_app, output=None) if from_app else None
        self.microphone_cable = replace(self.card, input=None, output=to_app)
        self.offered_as = self._other_end(to_app)
        speaker = self._other_end(from_app) if from_app else self.card.sides[1].name
        self.advice = f"{speaker!r} as the speaker and {self.offered_as!r} as the microphone"
        if from_app and len(self._cables) == 1:
            raise InputError(f"{from_app.name!r} cannot carry both directions: a call needs two different cables")
        for option, side in zip(("input_device", "output_device"), self.card.sides, strict=True):
            if self._cable(side) in self._cables:
                problem = f"{side.name!r} is a cable, so the call would feed itself"
                raise InputError(f"{problem}: name a real ", Parameter(option))

    def loopbacks(self) -> list[WasapiLoopback]:
        twins = [each if each.detail == WASAPI else twin(self._devices, each, WASAPI) for each in self.speakers]
        if not twins[0]:
            raise InputError(f"WASAPI cannot listen to {self.speakers[0]}: name another ", Parameter("output_device"))
        return [WasapiLoopback(speaker) for speaker in twins if speaker]

    def is_outdated(self, before: Endpoints, now: Endpoints) -> bool:
        """Whether a default that is followed has changed, or a device in use has gone."""
        changes = before.default_inputs != now.default_inputs, before.default_outputs != now.default_outputs
        gone = {each.name for each in (self.card.sides[0], *self.speakers)} & (before.present - now.present)
        return bool(gone) or any(follows and changed for follows, changed in zip(self._follows, changes, strict=True))

    def is_cable(self, name: str) -> bool:
        return bool(_VB_CABLE.search(name)) or _END.sub("", name) in self._cables

    def is_microphone_cable(self, name: str) -> bool:
        return self._cable(replace(self._to_app, name=name, detail=WASAPI)) == self._cable(self._to_app)

    def _real(self, direction: Direction, defaults: tuple[str, ...]) -> list[Listing]:
        """The defaults that are no cables. A microphone cable is often the default, so other microphones follow."""
        usable = [
            each
            for each in self._devices
            if each.detail == WASAPI and bool(each.inputs) == (direction == "input") and not self.is_cable(each.name)
        ]
        first = [each for name in defaults for each in usable if each.name == name]
        return first + usable if defaults and direction == "input" else first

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


def _named(input_device: str | None, output_device: str | None) -> list[tuple[str, Direction]]:
    sides: list[tuple[str | None, Direction]] = [(input_device, "input"), (output_device, "output")]
    return [(name, direction) for name, direction in sides if name is not None]
