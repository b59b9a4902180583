"""How Windows lists sound devices: once for each host API, of which only WASAPI tells their whole names and rates."""

import re
from collections.abc import Sequence
from dataclasses import replace

from aec.live.devices.device import Listing

WASAPI = "Windows WASAPI"
MME_NAME_LENGTH = 31
_GUESSING_HOSTS = "MME", "Windows DirectSound"  # PortAudio says 44,100 Hz for all of theirs
_SECOND_ENTRANCE = re.compile(r"\bIn 16 ?ch\b", re.IGNORECASE)  # to a VB-Cable, beside its "Input"


def twin(devices: Sequence[Listing], device: Listing, host: str) -> Listing | None:
    """The same device under another host API."""
    alike = [each for each in devices if each.detail == host and bool(each.inputs) == bool(device.inputs)]
    cut = None if "MME" not in (host, device.detail) else MME_NAME_LENGTH
    return next((each for each in alike if each.name[:cut].strip() == device.name[:cut].strip()), None)


def with_true_rates(devices: Sequence[Listing]) -> list[Listing]:
    """An entry with no twin, such as the "Sound Mapper", stands for the default device."""

    def rate(device: Listing) -> int:
        default = next((each for each in devices if each.is_default("input" if device.inputs else "output")), device)
        return (twin(devices, device, WASAPI) or default).rate

    return [replace(each, rate=rate(each)) if each.detail in _GUESSING_HOSTS else each for each in devices]


def without_repeats(matches: Sequence[Listing], host: str = WASAPI) -> Sequence[Listing]:
    """Of the entries that a name fits, those that a user means by it."""
    matches = [each for each in matches if each.detail == host] or matches
    return [each for each in matches if not _SECOND_ENTRANCE.search(each.name)] or matches
