"""Playing the cleaned microphone, on headphones or on the very loudspeaker that it hears."""

from dataclasses import replace

import numpy as np

from aec.canceller import EchoCanceller
from aec.live.devices.card import SERVER_ALIASES, SoundCard
from aec.live.devices.device import Device, Samples
from aec.live.devices.names import choose
from aec.live.devices.portaudio import list_devices
from aec.live.devices.windows import MME_NAME_LENGTH
from aec.live.engine.engine import Engine
from aec.live.monitor.feedback import HowlGuard
from aec.live.transport.bridge import Bridge
from aec.live.transport.ring import Ring
from aec.live.transport.split import play_and_listen
from aec.live.transport.stream import DeviceStream, Source
from aec.settings import Settings

MAX_REFERENCE_WAIT_S = 0.025  # any longer, and the reference could come after its echo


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
        engine = Engine(play_and_listen(device, _Mix(far, bridge, device.rate)), settings, duration_s=duration_s)
        make_safe = HowlGuard(engine.canceller).process
    else:
        engine = Engine(play_and_listen(device, far), settings, duration_s=duration_s)
        loop = _Loop(bridge, device.rate)
        make_safe = loop.process
        engine.attach(DeviceStream(monitor, inputs=0, source=loop))
    engine.outlets.append(lambda block: bridge.push(make_safe(block.out)))
    engine.attach(bridge)
    return engine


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


class _Loop:
    """A second canceller, for a monitor on a device of its own: the stream's knows nothing of that echo."""

    channels = 1

    def __init__(self, monitor: Source, rate: int) -> None:
        self._monitor = monitor
        self._played = Ring(rate, 1)
        self._most_waiting = round(MAX_REFERENCE_WAIT_S * rate)
        self._canceller = EchoCanceller(rate, suppress=False)  # a suppressor would take the voice for its own echo
        self._guard = HowlGuard(self._canceller)

    def read_into(self, out: Samples) -> int:
        count = self._monitor.read_into(out)
        self._played.write(out)
        return count

    def process(self, frames: Samples) -> Samples:
        played = np.empty_like(frames)
        self._played.read_into(played)
        if self._played.fill > self._most_waiting:
            self._played.read()
        return self._guard.process(self._canceller.process(mic=frames, far=played))
