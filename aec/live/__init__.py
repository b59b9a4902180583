"""Echo cancellation on live sound devices. Parts load on first use, so that `aec mute` need not wait for numba."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aec.live.conversation import Conversation as Conversation
    from aec.live.devices.card import SoundCard as SoundCard
    from aec.live.devices.portaudio import list_devices as list_devices
    from aec.live.devices.simulated import SimulatedCard as SimulatedCard
    from aec.live.engine.status import Status as Status
    from aec.live.latency import Latency as Latency
    from aec.live.latency import measure_latency as measure_latency
    from aec.live.probe import Capture as Capture
    from aec.live.probe import play_and_record as play_and_record

_MODULES = {
    "Capture": "probe",
    "Conversation": "conversation",
    "Latency": "latency",
    "SimulatedCard": "devices.simulated",
    "SoundCard": "devices.card",
    "Status": "engine.status",
    "list_devices": "devices.portaudio",
    "measure_latency": "latency",
    "play_and_record": "probe",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'aec.live' has no attribute {name!r}")
    return getattr(importlib.import_module(f"aec.live.{_MODULES[name]}"), name)
