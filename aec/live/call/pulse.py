"""Talking to PulseAudio, or PipeWire's Pulse server, through pactl."""

import functools
import os
import re
import shutil
import subprocess
from typing import Literal

from aec.errors import RunError
from aec.live.devices.names import Listing

ANSWER_LIMIT_S = 3

Entry = dict[str, str]  # an object's fields and properties, and its number under "#"


def command(*arguments: str) -> list[str]:
    if not shutil.which("pactl"):
        raise RunError("the virtual devices need the pactl command: install pulseaudio-utils")
    return ["pactl", *arguments]


@functools.cache  # later another thread may be changing the environment, to aim a stream
def environment() -> dict[str, str]:
    """Untranslated output, and names as they are."""
    return os.environ | {"LC_ALL": "C.UTF-8", "LANGUAGE": "C"}


def pactl(*arguments: str) -> str:
    try:
        done = subprocess.run(
            command(*arguments),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=environment(),
            timeout=ANSWER_LIMIT_S,
            start_new_session=True,  # a Ctrl-C is for this program, which still has to clean up
        )
    except subprocess.TimeoutExpired:
        raise RunError("the sound server does not answer") from None
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0]
        if reason.startswith("Connection"):
            raise RunError(f"cannot reach a PulseAudio or PipeWire server ({reason})")
        raise RunError(f"the sound server refused to {arguments[0]} ({reason})")
    return done.stdout


def entries(kind: str) -> list[Entry]:
    """Parses the text listing, because PulseAudio 16's JSON loses every name that is not ASCII."""
    _, *pieces = re.split(r"^\w[\w ]* #(\d+)$", pactl("list", kind), flags=re.MULTILINE)
    return [{"#": number} | _fields(text) for number, text in zip(pieces[::2], pieces[1::2], strict=True)]


def list_server_devices(kind: Literal["sink", "source"]) -> list[Listing]:
    default = os.environ.get(f"PULSE_{kind.upper()}") or _fields(pactl("info")).get(f"Default {kind.title()}")
    listings = []
    for entry in entries(f"{kind}s"):
        channels, rate = map(int, re.findall(r"(\d+)(?:ch|Hz)", entry["Sample Specification"]))
        listings.append(
            Listing(
                number=int(entry["#"]),
                name=entry["Name"],
                detail=entry["Description"],
                inputs=channels if kind == "source" else 0,
                outputs=channels if kind == "sink" else 0,
                rate=rate,
                default_input=kind == "source" and entry["Name"] == default,
                default_output=kind == "sink" and entry["Name"] == default,
            )
        )
    return listings


def _fields(text: str) -> Entry:
    return dict(re.findall(r'^\t*([\w .-]+?)(?:: | = ")(.*?)"?$', text, flags=re.MULTILINE))
