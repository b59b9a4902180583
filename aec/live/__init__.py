"""Echo cancellation on live sound devices."""

from aec.live.card import SoundCard
from aec.live.conversation import Conversation
from aec.live.latency import Latency, measure_latency
from aec.live.portaudio import list_devices
from aec.live.probe import Capture, play_and_record
from aec.live.simulated import SimulatedCard
from aec.live.status import Status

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
