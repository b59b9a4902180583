"""Choosing a device by its name or number."""

from collections.abc import Sequence
from dataclasses import dataclass

from aec.errors import InputError, RunError
from aec.live.devices.device import Direction


@dataclass(frozen=True, kw_only=True)
class Listing:
    """One line of `aec devices`."""

    number: int
    name: str
    detail: str  # PortAudio's host API, or the sound server's description
    inputs: int
    outputs: int
    rate: int
    default_input: bool = False
    default_output: bool = False

    def __str__(self) -> str:
        return f"{self.number} {self.name!r} ({self.detail})"


def choose(devices: Sequence[Listing], wanted: str | int | None, direction: Direction) -> Listing:
    """The device with that number or name, else the only one that has all those words; the default for None."""
    usable = [device for device in devices if (device.inputs if direction == "input" else device.outputs)]
    if wanted is None:
        if not usable:
            raise RunError(f"this machine has no sound {direction} device")
        defaults = (each for each in usable if (each.default_input if direction == "input" else each.default_output))
        return next(defaults, usable[0])
    text = str(wanted).casefold()
    matches = [device for device in usable if text in (str(device.number), device.name.casefold())]
    if not matches and not text.isdecimal():
        matches = [device for device in usable if all(word in str(device).casefold() for word in text.split())]
    if len(matches) == 1:
        return matches[0]
    problem = f"several {direction} devices match" if matches else f"no {direction} device matches"
    candidates = ", ".join(map(str, matches or usable))
    advice = f"choose from {candidates}" if candidates else "this machine has none"
    raise InputError(f"{problem} {wanted!r}: {advice}")
