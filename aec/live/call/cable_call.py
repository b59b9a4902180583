"""`aec call` through virtual cables: far end → canceller → bridge → microphone cable.

On Windows a thread follows the default devices. PortAudio lists devices only as it starts, so all streams are closed
for that, and opened anew.
"""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any, Self

import numpy as np

from aec.errors import InputError, RunError
from aec.live.call.cables import NamedCables
from aec.live.call.folders import state_folder
from aec.live.call.wiring import Wiring
from aec.live.devices import endpoints, portaudio
from aec.live.devices.card import SoundCard
from aec.live.devices.device import Device, Samples
from aec.live.devices.threads import hurry, raise_failure, spawn
from aec.live.engine.engine import Engine, Feed, Part, Signals
from aec.live.transport.bridge import Bridge
from aec.live.transport.ring import Ring
from aec.live.transport.split import SplitStream, play_and_listen
from aec.live.transport.stream import TICK_S, DeviceStream
from aec.settings import Settings

LOOK_EVERY_S = 1.0
USUAL_RATE = 48_000

log = logging.getLogger("aec")


def cable_engine(call: "CableCall", settings: Settings, *, duration_s: float | None = None) -> Engine:
    engine = Engine(call, settings, duration_s=duration_s)
    engine.outlets.append(call.deliver)
    call.prepare = engine.prepare
    return engine


class CableCall:
    """The engine's feed, and its way out."""

    def __init__(self, *cables: str | None, follow: bool, patient: bool, **choices: Any) -> None:
        """The arguments are those of `NamedCables`. If `patient`, a call that can `follow` waits for its devices."""
        self.prepare: Callable[[Hashable, int], object] = lambda path, far_channels: None
        self.rate, self.far_channels = choices["rate"] or USUAL_RATE, 2
        self.echo_path: Hashable = None
        self._cables, self._choices, self._follow, self._patient = cables, choices, follow, patient and follow
        self._endpoints, self._problem = endpoints.look(), ""
        self._muted_mark = state_folder() / "muted"  # a call that starts again is still muted
        self._muted = self._muted_mark.exists()
        self._past_xruns, self._past_dropped, self._past_lost_s = 0, 0, 0.0
        self._closing, self._failed = threading.Event(), False
        self._open: _Streams | None = None
        self._watch: Future[None] = Future()
        self._first: _Streams | None = None
        self.route: NamedCables | None = None
        with self._waiting_if(self._patient):
            self._first = _Streams(self._route())
            self.rate, self.far_channels = self._first.feed.rate, self._first.feed.far_channels
        self._choices["rate"] = self.rate

    def __enter__(self) -> Self:
        if self._first:
            with self._waiting_if(self._patient):
                self._start(self._first)
        if self._follow:
            self._watch = spawn(self._follow_devices)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        if self._follow:
            wait([self._watch], 3 * portaudio.OPEN_LIMIT_S)
        self._stop()

    @property
    def xruns(self) -> int:
        return self._past_xruns + (sum(part.xruns for part in streams.parts) if (streams := self._open) else 0)

    @property
    def dropped(self) -> int:
        return self._past_dropped + (streams.feed.dropped if (streams := self._open) else 0)

    @property
    def lost_s(self) -> float:
        return self._past_lost_s + (streams.feed.lost_s if (streams := self._open) else 0)

    @property
    def wiring(self) -> Wiring:
        if not (streams := self._open):
            return Wiring(muted=self._muted, warnings=tuple(filter(None, [self._problem])))
        route, recorders = streams.route, self._endpoints.recorders
        cleaned = {app for device, app in recorders or () if route.is_microphone_cable(device)}
        return Wiring(
            microphone=route.card.sides[0].name,
            loudspeakers=tuple(speaker.name for speaker in route.speakers),
            offered_as=route.offered_as,
            muted=self._muted,
            apps=None if recorders is None else tuple(sorted(cleaned)),
            raw_apps=tuple(sorted({app for device, app in recorders or () if not route.is_cable(device)})),
        )

    def mute(self, muted: bool) -> None:
        self._muted = muted
        try:
            if muted:
                self._muted_mark.parent.mkdir(parents=True, exist_ok=True)
                self._muted_mark.touch()
            else:
                self._muted_mark.unlink(missing_ok=True)
        except OSError as error:
            raise RunError(f"this holds only until aec call ends, since it cannot be saved: {error.strerror}") from None

    def check(self) -> None:
        raise_failure(self._watch)
        if streams := self._open:
            with self._surviving(streams):
                for part in streams.parts:
                    part.check()

    def take(self) -> tuple[Samples, Samples]:
        if (streams := self._open) and not self._failed:
            with self._surviving(streams):
                self.echo_path, self.far_channels = streams.feed.echo_path, streams.feed.far_channels
                return streams.feed.take()
        self.echo_path = None
        time.sleep(TICK_S)
        return np.zeros((0, 1), np.float32), np.zeros((0, self.far_channels), np.float32)

    def deliver(self, block: Signals) -> None:
        if streams := self._open:
            streams.to_app.push(np.repeat(block.out * np.float32(not self._muted), streams.to_app.channels, axis=1))

    def _route(self) -> NamedCables:
        """Once the cable has become the default microphone, the last real one is kept."""
        last = [self.route.card.sides[0].name] if self.route else []
        known = self._endpoints._replace(default_inputs=(*self._endpoints.default_inputs, *last))
        self.route = NamedCables(*self._cables, endpoints=known, **self._choices)
        return self.route

    def _start(self, streams: "_Streams") -> None:
        self.prepare(streams.feed.echo_path, streams.feed.far_channels)
        streams.open()
        self._open, self._failed, self._problem = streams, False, ""

    def _stop(self) -> None:
        self._past_xruns, self._past_dropped, self._past_lost_s = self.xruns, self.dropped, self.lost_s
        streams, self._open = self._open, None
        if streams:
            streams.close()

    def _follow_devices(self) -> None:
        while not self._closing.wait(LOOK_EVERY_S):
            before = self._endpoints
            with contextlib.suppress(TimeoutError, OSError):  # while Windows restarts its sound service
                self._endpoints = endpoints.look()
            if self._failed or not (streams := self._open) or streams.route.is_outdated(before, self._endpoints):
                self._stop()
                with self._waiting_if(True):
                    portaudio.list_anew()
                    self._start(streams := _Streams(self._route()))
                    log.warning("Cancelling the echo on %s.", streams.route.card.name)

    @contextlib.contextmanager
    def _waiting_if(self, patient: bool) -> Iterator[None]:
        try:
            yield
        except (InputError, RunError) as error:
            if not patient:
                raise
            if (problem := f"Waiting, since {error}.") != self._problem:
                self._problem = problem
                log.warning("%s", problem)

    @contextlib.contextmanager
    def _surviving(self, streams: "_Streams") -> Iterator[None]:
        """A device that is lost ends only a call that cannot look for another."""
        try:
            yield
        except RunError:
            if not self._follow:
                raise
            self._failed = self._failed or streams is self._open


class _Streams(contextlib.ExitStack):
    def __init__(self, route: NamedCables) -> None:
        super().__init__()
        card, cable = route.card, route.speaker_cable
        self.route = route
        self.feed, parts = _played_from(cable, card) if cable else _overheard(route)
        self.to_app = Bridge(card.rate, min(2, route.microphone_cable.max_outputs))  # an app may take either channel
        to_cable = DeviceStream(route.microphone_cable, inputs=0, source=self.to_app)
        self.parts: list[Part] = [to_cable, self.to_app, *parts, self.feed]

    def open(self) -> None:
        with contextlib.ExitStack() as opened:
            for part in self.parts:
                if isinstance(part, contextlib.AbstractContextManager):
                    opened.enter_context(part)
            self.push(opened.pop_all())


def _played_from(cable: SoundCard, card: SoundCard) -> tuple[Feed, list[Part]]:
    from_app = Bridge(card.rate, min(2, card.max_outputs, cable.max_inputs))
    return play_and_listen(card, from_app), [from_app, _Intake(cable, from_app)]


def _overheard(route: NamedCables) -> tuple[Feed, list[Part]]:
    """Silence is played all the while, since a loopback would stop, and lose its place, whenever apps are quiet."""
    cards = [replace(route.card, input=None, output=speaker) for speaker in route.speakers]
    silences: list[Part] = [DeviceStream(card, inputs=0, source=Ring(1, 1)) for card in cards]
    fars = [DeviceStream(loopback, inputs=loopback.max_inputs) for loopback in route.loopbacks()]
    return SplitStream(replace(route.card, output=None), *fars, lead_s=0), silences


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
