"""One look at the sound server: its devices, and which sound goes where."""

import time
from functools import cached_property

from aec.live.call.graph import Graph
from aec.live.call.server import Entry, Server

MICROPHONE = "aec_microphone"
INTERNAL = "aec_internal"  # the sink that the cleaned sound is played into
NOWHERE = "aec_nowhere"


def is_ours(device: Entry) -> bool:
    return device.name.removesuffix(".monitor") in (MICROPHONE, INTERNAL, NOWHERE)


def app_name(stream: Entry) -> str:
    return stream.proplist.get("application.name") or stream.name


class Scene:
    def __init__(self, server: Server, graph: Graph | None = None) -> None:
        self.taken_at = time.monotonic()
        self.sinks, self.sources = server.sink_list(), server.source_list()
        self.playbacks, self.recordings = server.sink_input_list(), server.source_output_list()
        self._graph = graph or Graph({}, {})
        self.cleaned = next((source for source in self.sources if source.name == MICROPHONE), None)

    @cached_property
    def feed(self) -> Entry | None:
        """The stream through which `aec_microphone` gets its sound."""
        return next((each for each in self.recordings if self.cleaned and _is_one_filter(each, self.cleaned)), None)

    @cached_property
    def real_sources(self) -> list[Entry]:
        """Those that do not carry the cleaned sound."""
        return [each for each in self.sources if not is_ours(each) and each.index not in self._fed]

    @property
    def real_sinks(self) -> list[Entry]:
        return [sink for sink in self.sinks if not is_ours(sink)]

    def listeners(self, *, paused_too: bool = False) -> list[str]:
        """The apps that get the cleaned sound, also through a filter."""
        ends = self._graph.downstream(MICROPHONE, active_only=not paused_too).items()
        linked = [node.label for node, is_end in ends if is_end and "Source" not in node.kind]
        apps = [app_name(each) for each in self._apps(self._fed) if paused_too or not each.corked]
        return sorted({*apps, *linked})

    def raw_listeners(self) -> list[str]:
        """The apps that record from a real microphone. A mixer's level meters are none."""
        microphones = {source.index for source in self.real_sources if not source.monitor_of_sink_name}
        streams = [each for each in self._apps(microphones) if not each.corked and not _is_meter(each)]
        return sorted({name for name in map(app_name, streams) if not name.startswith("aec ")})

    def loudspeakers(self, microphone: Entry | None) -> list[Entry]:
        """The sinks at which sound ends. A filter passes it on to another, and a virtual cable to a microphone."""
        cables = {each.source for each in self.recordings if any(_is_one_filter(each, end) for end in self.sources)}
        return [
            sink
            for sink in self.real_sinks
            if sink.monitor_source not in (*cables, microphone and microphone.index)
            and not any(_is_one_filter(stream, sink) for stream in self.playbacks)
        ]

    def is_playing(self, sink: Entry) -> bool:
        played = any(stream.sink == sink.index and not stream.corked for stream in self.playbacks)
        return played or sink.name in self._graph.receiving()

    def _apps(self, sources: set[int]) -> list[Entry]:
        streams = [each for each in self.recordings if each.source in sources]
        return [each for each in streams if not any(_is_one_filter(each, source) for source in self.sources)]

    @cached_property
    def _fed(self) -> set[int]:
        """The sources that carry the cleaned sound."""
        if not (first := self.cleaned):
            return set()
        linked = {node.name for node in self._graph.downstream(first.name)}
        queue = [first.index, *(each.index for each in self.sources if each.name.removesuffix(".monitor") in linked)]
        for index in queue:
            for stream in (stream for stream in self.recordings if stream.source == index):
                queue += {source.index for source in self.sources if _is_one_filter(stream, source)}.difference(queue)
        return set(queue)


def _is_one_filter(stream: Entry, device: Entry) -> bool:
    """PipeWire ties a filter's two ends by a group, and PulseAudio by their module."""
    if getattr(device, "monitor_of_sink_name", None):
        return False
    if "object.id" in device.proplist:
        return (group := device.proplist.get("node.link-group")) and group == stream.proplist.get("node.link-group")
    return stream.owner_module == device.owner_module


def _is_meter(stream: Entry) -> bool:
    return stream.resample_method == "peaks" or "true" in map(stream.proplist.get, ("stream.monitor", "resample.peaks"))
