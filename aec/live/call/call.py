"""An echo-free microphone between a call app's two virtual cables and the real devices."""

from concurrent.futures import Future
from typing import Protocol, Self

import numpy as np

from aec.live.devices.device import Device
from aec.live.devices.threads import hurry, raise_failure, spawn
from aec.live.engine.engine import Engine, Part
from aec.live.transport.bridge import Bridge
from aec.live.transport.stream import DeviceStream
from aec.settings import Settings


class Route(Protocol):
    """The real devices and the two cables, all at one rate."""

    @property
    def card(self) -> Device: ...

    @property
    def speaker_cable(self) -> Device: ...

    @property
    def microphone_cable(self) -> Device: ...

    @property
    def keeper(self) -> Part | None:
        """What makes and guards the cables, if they are not there by themselves."""

    @property
    def advice(self) -> str:
        """What to select in the call app."""


def call_engine(route: Route, settings: Settings, *, duration_s: float | None = None) -> Engine:
    """speaker cable → bridge → card → canceller → bridge → microphone cable"""
    from_app = Bridge(route.card.rate, min(2, route.card.max_outputs, route.speaker_cable.max_inputs))
    to_app = Bridge(route.card.rate, min(2, route.microphone_cable.max_outputs))  # an app may take either channel
    engine = Engine(DeviceStream(route.card, source=from_app), settings, duration_s=duration_s)
    engine.outlets.append(lambda block: to_app.push(np.repeat(block.out, to_app.channels, axis=1)))
    cables = DeviceStream(route.microphone_cable, inputs=0, source=to_app), _Intake(route.speaker_cable, from_app)
    for part in filter(None, (route.keeper, from_app, to_app, *cables)):
        engine.attach(part)
    return engine


class _Intake(DeviceStream):
    """An input stream with a thread that pushes its sound across a bridge."""

    def __init__(self, device: Device, bridge: Bridge) -> None:
        super().__init__(device, inputs=bridge.channels)
        self._bridge = bridge
        self._pump: Future[None]

    def __enter__(self) -> Self:
        super().__enter__()
        self._pump = spawn(self._push)
        return self

    def check(self) -> None:
        super().check()
        raise_failure(self._pump)

    def _push(self) -> None:
        hurry(real_time=True)
        while not self._closing.is_set():
            self._bridge.push(self.take()[0])
