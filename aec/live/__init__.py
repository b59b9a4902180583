"""Echo cancellation on live sound devices."""

from aec.live.portaudio import SoundCard, list_devices
from aec.live.probe import Capture, play_and_record
from aec.live.simulated import SimulatedCard

__all__ = ["Capture", "SimulatedCard", "SoundCard", "list_devices", "play_and_record"]
