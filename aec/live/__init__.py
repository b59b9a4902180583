"""Echo cancellation on live sound devices."""

from aec.live.conversation import Conversation
from aec.live.devices.card import SoundCard
from aec.live.devices.portaudio import list_devices
from aec.live.devices.simulated import SimulatedCard
from aec.live.engine.status import Status
from aec.live.latency import Latency, measure_latency
from aec.live.probe import Capture, play_and_record

__all__ = [
    "Capture",
    "Conversation",
    "Latency",
    "SimulatedCard",
    "SoundCard",
    "Status",
    "list_devices",
    "measure_latency",
    "play_and_record",
]
