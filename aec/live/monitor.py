"""Playing the cleaned microphone, on headphones or on the very loudspeaker that it hears."""

from dataclasses import replace

import numpy as np

from aec.live.bridge import Bridge
from aec.live.device import Device
from aec.live.engine import Engine
from aec.live.feedback import FrequencyShifter, HowlGuard
from aec.live.names import choose
from aec.live.portaudio import SERVER_ALIASES, SoundCard, list_devices
from aec.live.ring import Samples
from aec.live.stream import Source, Stream
from aec.settings import Settings

MME_NAME_LENGTH = 31  # Windows lists a device once for each host API, and this one cuts its name short


def find_monitor(name: str, device: Device) -> Device:
    """The output of that name, which is `device` itself if that is its loudspeaker under any name."""
    if not isinstance(device, SoundCard):
        if name == device.name:
            return device
        return SoundCard(output=choose(list_devices(), name, "output"), rate=device.rate)
    output = choose(list_devices(), name, "output")
    names = {output.name[:MME_NAME_LENGTH], device.sides[-1].name[:MME_NAME_LENGTH]}
    return device if len(names) == 1 or names <= SERVER_ALIASES else replace(device, input=None, output=output)


def monitoring_engine(
    device: Device, monitor: Device, far: Source, settings: Settings, *, duration_s: float | None = None
) -> Engine:
    """On the stream's own loudspeaker the monitor is mixed into the far end, and so cancelled with it."""
    bridge = Bridge(device.rate, 1)
    if monitor is device:
        engine = Engine(device, _Mix(far, bridge, device.rate), settings, duration_s=duration_s)
        guard = HowlGuard(device.rate, lambda: _room_gain(engine.canceller.echo_path()))
        shifter = FrequencyShifter(device.rate)
        engine.outlets.append(lambda block: bridge.push(shifter.process(guard.process(block.out))))
    else:
        engine = Engine(device, far, settings, duration_s=duration_s)
        guard = HowlGuard(device.rate)
        engine.outlets.append(lambda block: bridge.push(guard.process(block.out)))
        engine.attach(Stream(monitor, inputs=0, source=bridge))
    engine.attach(bridge)
    return engine


def _room_gain(echo_path: Samples) -> float:
    """For a signal that all the loudspeakers play alike."""
    return float(np.linalg.norm(echo_path.reshape(len(echo_path), -1).sum(axis=1)))


class _Mix:
    def __init__(self, far: Source, monitor: Source, rate: int) -> None:
        self.channels = far.channels
        self._far, self._monitor = far, monitor
        self._scratch = np.zeros((rate, monitor.channels), np.float32)

    def read_into(self, out: Samples) -> int:
        count = self._far.read_into(out)
        scratch = self._scratch[: len(out)]
        self._monitor.read_into(scratch)
        out += scratch
        return count
