"""What may be set in a simulated call, and within which limits."""

import math
from collections.abc import Mapping
from typing import Any

from aec.errors import InputError, Parameter
from aec.settings import MAX_DELAY_MS, require_between

MAX_SECONDS = 6 * 3600
MAX_RATE = 96_000  # at which a stretch takes over a gigabyte

# The kinds of each, with their shares of the calls. A line's hybrid has a short echo, and a headset has none.
KINDS = {
    "far_end": {"monologue": 38, "turns": 21, "dialogue": 3, "prompts": 7, "words": 6}
    | {"chime": 5, "music": 14, "noise": 2, "none": 4},
    "talk": {"turns": 22, "monologue": 20, "words": 20, "replies": 14, "interruption": 8, "none": 16, "syllables": 0},
    "echo_path": {"room": 82, "line": 4, "none": 14},
    "distortion": {"soft": 1, "hard": 1, "lopsided": 1, "cone": 1, "rattle": 1},
}
LIMITS = {
    "delay_ms": (0, MAX_DELAY_MS),
    "jump_ms": (-MAX_DELAY_MS, MAX_DELAY_MS),
    "drift_ppm": (-1000, 1000),
    "reverberation_s": (0.005, 3),
    "double_talk": (0, 1),
    "headroom_db": (0, 40),
    "direct_db": (-30, 60),
    "voice_db": (-60, 60),
    "noise_db": (-150, 40),
    "far_db": (-90, 0),
    "mic_db": (-90, 0),
}
BRINGS = {"drift_ppm": "drift", "jump_ms": "delay_jump", "path_change_s": "path_change"}
BRINGS |= {"distortion": "distortion", "headroom_db": "distortion"}  # a setting that belongs to a trouble brings it

# The stages and settings that would have nothing to act on, were that kind drawn as "none".
_ECHO = {"loudspeaker", "room", "echo", "delay_ms", "reverberation_s"}
NEEDED_BY = {"far_end": {"far", "conversation", *_ECHO}, "echo_path": _ECHO}
NEEDED_BY |= {"talk": {"conversation", "voice", "voice_db"}}

# An ordinary call on a good loudspeaker, in which each end talks alone and both talk at once.
PLAIN: dict[str, Any] = {"harshness": 0, "far_end": "dialogue", "talk": "replies", "echo_path": "room"}
PLAIN |= {"double_talk": 0.3, "delay_ms": 50, "reverberation_s": 0.3, "direct_db": 6}
PLAIN |= {"voice_db": 0, "noise_db": -45, "far_db": -24, "mic_db": -28}


def check_settings(settings: Mapping[str, Any], seconds: float) -> None:
    for name, value in settings.items():
        if name in KINDS:
            if value not in KINDS[name]:
                raise InputError(Parameter(name), f" must be one of {', '.join(KINDS[name])}, not {value!r}")
        elif name in LIMITS:
            require_between(name, value, *LIMITS[name])
        elif name.endswith("_s"):  # the moment of a trouble
            require_between(name, value, 0, math.inf if name.endswith("_ends_s") else seconds)
        elif name not in ("good_device", "as_recorded", "measured_room"):
            raise InputError(f"a call has no setting {name!r}")
