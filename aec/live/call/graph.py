"""PipeWire's links, as `pw-dump` reports them. Its Pulse server does not show clients that are linked port to port."""

import contextlib
import json
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import IO, Any, NamedTuple, Self

from aec.live.devices.threads import spawn

FIRST_REPORT_LIMIT_S = 1.0
RETRY_S = 2.0


class Node(NamedTuple):
    name: str
    kind: str  # its media class, such as Audio/Source/Virtual
    group: str | None  # shared by the two ends of a filter
    label: str


class _Link(NamedTuple):
    start: int
    end: int
    active: bool


class Graph(NamedTuple):
    nodes: dict[int, Node]
    links: dict[int, _Link]

    def downstream(self, name: str, *, active_only: bool = False) -> dict[Node, bool]:
        """All that a device's sound reaches, and for each whether the sound ends there."""
        onward: dict[int, set[int]] = defaultdict(set)
        for link in self.links.values():
            if link.active or not active_only:
                onward[link.start].add(link.end)
        for number, node in self.nodes.items():
            if node.group and ("Input" in node.kind or "Sink" in node.kind):
                onward[number] |= {other for other, end in self.nodes.items() if end.group == node.group} - {number}
        queue = [number for number, node in self.nodes.items() if node.name == name]
        first = len(queue)
        for number in queue:
            queue += onward[number].difference(queue)
        return {self.nodes[number]: not onward[number] for number in queue[first:] if number in self.nodes}

    def receiving(self) -> set[str]:
        """The names of the nodes that sound flows into just now."""
        return {self.nodes[link.end].name for link in self.links.values() if link.active and link.end in self.nodes}


class GraphWatch:
    """Keeps `graph` up to date. It stays empty unless `wanted`, or where PipeWire's tools are not installed."""

    def __init__(self, *, wanted: bool, on_change: Callable[[], None]) -> None:
        self.graph = Graph({}, {})
        self._wanted, self._on_change = wanted, on_change
        self._reported, self._closing = threading.Event(), threading.Event()
        self._turn = threading.Lock()
        self._dump: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        if self._wanted:
            spawn(self._watch).add_done_callback(lambda _: self._reported.set())
            self._reported.wait(FIRST_REPORT_LIMIT_S)
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._closing.set()
            if self._dump:
                self._dump.kill()

    def _watch(self) -> None:
        """After a kill of this process, `pw-dump` ends at its next report."""
        command, quiet = ("pw-dump", "-m", "-N"), subprocess.DEVNULL  # monitor, with no colours
        while True:
            with self._turn:
                if self._closing.is_set():
                    return
                self._dump = dump = subprocess.Popen(command, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet)
            with dump:
                assert dump.stdout
                self._read(dump.stdout)
            self._reported.set()
            self._closing.wait(RETRY_S)

    def _read(self, reports: IO[bytes]) -> None:
        graph, lines = Graph({}, {}), []
        for line in reports:
            lines.append(line)
            if line.startswith(b"]"):
                with contextlib.suppress(ValueError):
                    for item in json.loads(b"".join(lines).decode(errors="replace"), strict=False):
                        _enter(graph, item)
                lines.clear()
                with self._turn:
                    if graph != self.graph and not self._closing.is_set():
                        self.graph = Graph(dict(graph.nodes), dict(graph.links))
                        self._on_change()
                self._reported.set()


def _enter(graph: Graph, item: dict[str, Any]) -> None:
    number, info, kind = item["id"], item.get("info"), item.get("type", "").rpartition(":")[2]
    if not info:  # it has gone
        graph.nodes.pop(number, None)
        graph.links.pop(number, None)
    elif kind == "Link":
        graph.links[number] = _Link(info["output-node-id"], info["input-node-id"], info.get("state") == "active")
    elif kind == "Node" and (props := info.get("props")):
        name = str(props.get("node.name"))
        label = str(props.get("application.name", name))
        graph.nodes[number] = Node(name, str(props.get("media.class")), props.get("node.link-group"), label)
