"""The thread that watches the sound server: it keeps `aec_microphone` there, and says what is to be listened to."""

import logging
import os
import threading
import time
from concurrent.futures import Future, wait
from typing import NamedTuple, Self, TypeGuard

from aec.errors import InputError, RunError
from aec.live.call import virtual
from aec.live.call.choice import DefaultMicrophone, DefaultSpeaker, Named
from aec.live.call.news import News
from aec.live.call.server import ANSWER_LIMIT_S, Entry, Server, connect, pulsectl
from aec.live.call.virtual import MICROPHONE
from aec.live.devices.threads import hurry, raise_failure, spawn

CLIENT = "aec call (devices)"
RETRY_S = 0.5
SETTLING_S = 0.3  # for PipeWire to make a new `aec_microphone` the default again, if it was

log = logging.getLogger("aec")


class End(NamedTuple):
    """One end of an echo path. A headphone socket is another port, and a headset's other profile another rate."""

    source: str
    port: str | None
    rate: int


class Route(NamedTuple):
    microphone: End
    speaker: End | None  # its monitor


class Keeper:
    """`route` is None while no app records, or there is no microphone. `changed` is set whenever it changes."""

    xruns = 0

    def __init__(self, *, input_device: str | None, output_device: str | None, rate: int, patient: bool) -> None:
        """Unless `patient`, a named device that a running server does not have is an error."""
        pulsectl()
        self.route: Route | None = None
        self.changed = threading.Event()
        self._microphone = Named(input_device, "input") if _is_named(input_device) else DefaultMicrophone()
        self._speaker = Named(output_device, "output") if _is_named(output_device) else DefaultSpeaker()
        self._rate, self._patient = rate, patient
        self._said: dict[str, str] = {}
        self._started, self._closing = threading.Event(), threading.Event()
        self._thread: Future[None]

    def __enter__(self) -> Self:
        self._thread = spawn(self._keep)
        self._thread.add_done_callback(lambda _: self._started.set())
        if not self._started.wait(ANSWER_LIMIT_S):
            self._say("server", "The sound server does not answer; waiting for it.")
        self.check()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        wait([self._thread], ANSWER_LIMIT_S)  # the next start takes over what a frozen server is left with

    def check(self) -> None:
        raise_failure(self._thread)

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
                self._patient = True
                self._started.set()
                self._closing.wait(RETRY_S)

    def _serve(self, server: Server) -> None:
        _refuse_a_second_run(server)
        if not self._patient:
            self._microphone.require([each for each in server.source_list() if not virtual.is_ours(each)])
            self._speaker.require([each for each in server.sink_list() if not virtual.is_ours(each)])
        news = News(server)
        while not self._closing.is_set():
            if news.wait(RETRY_S):
                self._look(server, news)
                self._started.set()
        virtual.remove(server)

    def _look(self, server: Server, news: News) -> None:
        sinks, sources = server.sink_list(), server.source_list()
        if virtual.provide(server, sinks + sources, self._rate):
            time.sleep(SETTLING_S)
            sinks, sources = server.sink_list(), server.source_list()
        if "server" in self._said:
            self._say("server", f"The sound server is there, and has {MICROPHONE}.")
        virtual.keep_apps_out(server, sinks, self._rate)
        default_source, default_sink = news.defaults()
        fed, apps = _downstream(sources, server.source_output_list())
        real_sources = [each for each in sources if not virtual.is_ours(each) and each.index not in fed]
        microphone = self._microphone.pick(real_sources, default_source)
        speaker = self._speaker.pick([each for each in sinks if not virtual.is_ours(each)], default_sink)
        self._say("microphone", f"Microphone: {microphone.name if microphone else 'none, so the call is silent'}")
        self._say("speaker", f"Loudspeaker: {speaker.name if speaker else 'none'}")
        if default_sink == virtual.INTERNAL and not all(map(virtual.is_ours, sinks)):
            self._say("output", f"Warning: {default_sink} is the default output, so apps play into the call.")
        if apps or "apps" in self._said:
            self._say("apps", "An app is recording." if apps else "No app is recording.")
        if apps and microphone:
            self._publish(
                Route(_end(microphone, microphone.name), speaker and _end(speaker, speaker.monitor_source_name))
            )
        else:
            self._publish(None)

    def _publish(self, route: Route | None) -> None:
        if route != self.route:
            self.route = route
            self.changed.set()

    def _say(self, topic: str, news: str) -> None:
        if self._said.get(topic) != news:
            self._said[topic] = news
            log.warning("%s", news)


def _is_named(device: str | None) -> TypeGuard[str]:
    return device not in (None, "default", "pulse")


def _end(device: Entry, source: str) -> End:
    return End(source, device.port_active and device.port_active.name, device.rate)


def _downstream(sources: list[Entry], streams: list[Entry]) -> tuple[set[int], list[Entry]]:
    """The sources that carry the cleaned sound, such as a filter behind it, and the apps that record from them."""
    fed = {source.index for source in sources if source.name == MICROPHONE}
    queue, apps = list(fed), []
    for index in queue:
        for stream in (stream for stream in streams if stream.source == index):
            filters = {source.index for source in sources if _is_one_filter(stream, source)}
            queue += filters - fed
            fed |= filters
            if not filters and not stream.corked:
                apps.append(stream)
    return fed, apps


def _is_one_filter(stream: Entry, source: Entry) -> bool:
    """PipeWire ties a filter's two ends by a group, and PulseAudio by their module."""
    if "object.id" in source.proplist:
        return (group := source.proplist.get("node.link-group")) and group == stream.proplist.get("node.link-group")
    return stream.owner_module == source.owner_module


def _refuse_a_second_run(server: Server) -> None:
    runs = (client for client in server.client_list() if client.name == CLIENT)
    first = min(runs, key=lambda client: client.index, default=None)
    if first and (process := first.proplist.get("application.process.id")) != str(os.getpid()):
        raise InputError(f"aec call is already running, as process {process}")
