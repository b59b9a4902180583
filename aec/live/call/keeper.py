"""The thread that watches the sound server: it keeps `aec_microphone` there, and says what is to be listened to."""

import contextlib
import logging
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import NamedTuple, Self

from aec.errors import InputError, RunError
from aec.live.call import standby, virtual
from aec.live.call.choice import Speakers, microphone_choice
from aec.live.call.graph import GraphWatch
from aec.live.call.news import BURST_S, News
from aec.live.call.scene import INTERNAL, MICROPHONE, Scene
from aec.live.call.server import ANSWER_LIMIT_S, CLIENT, Entry, Server, connect, is_pipewire, processes_named, pulsectl
from aec.live.call.wiring import Wiring
from aec.live.devices.threads import hurry, raise_failure, spawn

RATE = 48_000
RETRY_S = 0.5
SETTLING_S = 0.15  # for PipeWire to list a new device, restore its mute and make it the default again, if it was
SOON_S = 0.05
BURST_IN_CALL_S = 0.2  # a look costs as much as twenty blocks

log = logging.getLogger("aec")


class End(NamedTuple):
    """One end of an echo path. A headphone socket is another port, and a headset's other profile another rate."""

    source: str
    port: str | None
    rate: int
    channels: int


class Route(NamedTuple):
    microphone: End
    speakers: tuple[End, ...]  # their monitors

    @property
    def speaker_channels(self) -> int:
        """Each loudspeaker is heard in stereo, unless all are mono: a second channel costs half as much again."""
        return min(2, max((end.channels for end in self.speakers), default=2))


class Keeper:
    """`route` is None while no app records, or there is no microphone. `changed` is set whenever it changes."""

    xruns = 0

    def __init__(self, *, input_device: str | None, output_device: str | None, rate: int | None, patient: bool) -> None:
        """Unless `patient`, a named device that a running server does not have is an error."""
        pulsectl()
        self.route: Route | None = None
        self.changed = threading.Event()
        self.prepare: Callable[[Route], None] = lambda route: None  # called in this thread, before a route is taken
        self.wiring = Wiring()
        self.rate, self._patient, self._input_device = rate or RATE, patient, input_device
        self._microphone, self._speakers = microphone_choice(input_device), Speakers(output_device)
        self._muted = False  # as last seen or set, for a server that restarts
        self._mute_set_at = -math.inf
        self._said: dict[str, str] = {}
        self._started, self._closing = threading.Event(), threading.Event()
        self._thread: Future[None]

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(standby.waiting(self._input_device))
            self._thread = spawn(self._keep)
            self._thread.add_done_callback(lambda _: self._started.set())
            stack.callback(self._stop)
            if not self._started.wait(2 * ANSWER_LIMIT_S):
                self._say("server", "The sound server does not answer; waiting for it.")
            self.check()
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def check(self) -> None:
        raise_failure(self._thread)

    def mute(self, muted: bool) -> None:
        """The server holds the mute, so a mixer shows and changes the same one."""
        self._mute_set_at, self._muted = math.inf, muted
        try:
            standby.set_mute(muted)
        finally:
            self._mute_set_at = time.monotonic()
        self.wiring = self.wiring._replace(muted=muted)

    def _stop(self) -> None:
        self._closing.set()
        wait([self._thread], ANSWER_LIMIT_S)  # the standby sees to what a frozen server is left with

    def _keep(self) -> None:
        hurry(real_time=True)  # or a busy machine would set it aside while it holds the GIL
        failures = pulsectl().PulseError, pulsectl().PulseDisconnected
        while not self._closing.is_set():
            try:
                with connect(CLIENT) as server:
                    self._serve(server)
            except (*failures, RunError) as error:
                self._publish(None)
                refused = isinstance(error, RunError)
                reason = f"{error}; trying again." if refused else "No PulseAudio or PipeWire server; waiting for one."
                self._say("server", reason)
                self.wiring = Wiring(muted=self._muted, warnings=(reason,))
                self._patient = True
                self._started.set()
                self._closing.wait(RETRY_S)

    def _serve(self, server: Server) -> None:
        if (first := next(iter(processes_named(server, CLIENT)), None)) not in (None, str(os.getpid())):
            raise InputError(f"aec call is already running, as process {first}")
        standby.await_leaving(server)
        news, again = News(server), False
        with GraphWatch(wanted=is_pipewire(server), on_change=news.announce) as watch:
            if not self._patient:
                scene = Scene(server, watch.graph)
                self._microphone.require(scene.real_sources)
                if self._speakers.named:
                    self._speakers.named.require(scene.real_sinks)
            while not self._closing.is_set():
                burst_s = BURST_IN_CALL_S if self.route else BURST_S
                if news.wait(SOON_S if again else RETRY_S, burst_s) or (again and not self._speakers.settling):
                    self._look(self._provided(server, watch), *news.defaults())
                    again = self._speakers.settling
                    self._started.set()
            scene = Scene(server, watch.graph)
            if virtual.step_aside(server, scene, self._microphone.pick(scene.real_sources, news.defaults()[0])):
                state = "muted" if scene.cleaned and scene.cleaned.mute else "in use"
                log.warning("%s stays while it is %s, but its echo is no longer cancelled.", MICROPHONE, state)

    def _provided(self, server: Server, watch: GraphWatch) -> Scene:
        made = False
        while virtual.provide(server, scene := Scene(server, watch.graph), self.rate):
            made = True
            time.sleep(SETTLING_S)
        if made and self._muted:
            server.mute(scene.cleaned)
        if virtual.gather_mutes(server, scene):
            log.warning("A part of aec call was muted in a mixer, so %s is muted in its place.", MICROPHONE)
        virtual.feed_from(server, scene)
        virtual.keep_apps_out(server, scene.sinks, self.rate)
        if "server" in self._said:
            self._say("server", f"The sound server is there, and has {MICROPHONE}.")
        return scene

    def _look(self, scene: Scene, default_source: str | None, default_sink: str | None) -> None:
        apps = scene.listeners()
        microphone = self._microphone.pick(scene.real_sources, default_source)
        speakers = self._speakers.pick(scene, default_sink, microphone, in_call=bool(apps))
        monitors = tuple(_end(speaker, speaker.monitor_source_name) for speaker in speakers)
        self._publish(Route(_end(microphone, microphone.name), monitors) if apps and microphone else None)
        if scene.taken_at > self._mute_set_at:  # an older look would undo a mute, were the server to restart now
            self._muted = bool(scene.cleaned and scene.cleaned.mute)
        self.wiring = Wiring(
            microphone=microphone and microphone.name,
            loudspeakers=tuple(speaker.name for speaker in speakers),
            offered_as=MICROPHONE,
            muted=self._muted,
            apps=tuple(apps),
            raw_apps=tuple(scene.raw_listeners()),
            warnings=_warnings(scene, microphone, speakers, default_sink),
        )
        self._tell(self.wiring)

    def _tell(self, wiring: Wiring) -> None:
        self._say("microphone", f"Microphone: {wiring.microphone or 'none, so the call is silent'}")
        self._say("speaker", f"Loudspeaker: {', '.join(wiring.loudspeakers) or 'none'}")
        if wiring.muted or "muted" in self._said:
            self._say("muted", "Muted. To be heard again, run aec unmute." if wiring.muted else "Unmuted.")
        if wiring.apps or "apps" in self._said:
            self._say("apps", "An app is recording." if wiring.apps else "No app is recording.")
        self._say("warnings", " ".join(f"Warning: {warning}" for warning in wiring.all_warnings))

    def _publish(self, route: Route | None) -> None:
        if route != self.route:
            if route:
                self.prepare(route)
            self.route = route
            self.changed.set()

    def _say(self, topic: str, news: str) -> None:
        if news and self._said.get(topic) != news:
            log.warning("%s", news)
        self._said[topic] = news


def _end(device: Entry, source: str) -> End:
    return End(source, device.port_active and device.port_active.name, device.rate, device.channel_count)


def _warnings(scene: Scene, microphone: Entry | None, heard: list[Entry], default_sink: str | None) -> tuple[str, ...]:
    warnings = []
    if microphone and microphone.mute:
        warnings.append(f"The real microphone, {microphone.name}, is muted: unmute it in the sound settings.")
    if scene.cleaned and max(scene.cleaned.volume.values, default=1) < virtual.INAUDIBLE:
        warnings.append(f"The volume of {MICROPHONE} is turned right down: raise it in the sound settings.")
    if default_sink == INTERNAL and scene.real_sinks:
        warnings.append(f"{INTERNAL} is the default output, so apps play into the call.")
    return tuple(warnings)
