"""Choosing a device by its name or number."""

from collections.abc import Sequence

from aec.errors import InputError, RunError
from aec.live.devices.device import Direction, Listing
from aec.live.devices.windows import WASAPI, twin, without_repeats


def choose(devices: Sequence[Listing], wanted: str | int | None, direction: Direction, host: str = WASAPI) -> Listing:
    """The device with that number or name, else the only one that has all those words; the default for None.

    Where a device is listed under several host APIs, `host` is preferred.
    """
    usable = [device for device in devices if (device.inputs if direction == "input" else device.outputs)]
    if wanted is None:
        if not usable:
            raise RunError(f"this machine has no sound {direction} device")
        default = next((each for each in usable if each.is_default(direction)), usable[0])
        return default if default.detail == host else twin(usable, default, host) or default
    text = str(wanted).casefold()
    matches = [device for device in usable if text in (str(device.number), device.name.casefold())]
    if not matches and not text.isdecimal():
        matches = [device for device in usable if all(word in str(device).casefold() for word in text.split())]
    if len(meant := without_repeats(matches, host)) == 1:
        return meant[0]
    problem = f"several {direction} devices match" if meant else f"no {direction} device matches"
    candidates = ", ".join(map(str, meant or usable))
    advice = f"choose from {candidates}" if candidates else "this machine has none"
    raise InputError(f"{problem} {wanted!r}: {advice}")
