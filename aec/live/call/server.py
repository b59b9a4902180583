"""Asking PulseAudio, or PipeWire's Pulse server, about its devices. No other module imports pulsectl."""

import os
from functools import cache
from typing import Any

from aec.errors import RunError
from aec.live.devices.device import NO_LIBPULSE, Listing
from aec.live.devices.threads import within

ANSWER_LIMIT_S = 3
CLIENT = "aec call (devices)"  # the name under which a run is connected

Server = Any  # a `pulsectl.Pulse`, whose calls wait for as long as the server takes
Entry = Any  # one of its sinks, sources or streams


@cache
def pulsectl() -> Any:
    """The module, imported late because it cannot be imported without libpulse."""
    try:
        import pulsectl
    except (OSError, ImportError):
        raise RunError(NO_LIBPULSE) from None

    def keep_rate(entry: Entry, struct: Any) -> None:
        entry.rate = struct.sample_spec.rate  # its own `sample_spec` points into memory that is freed

    for kind in pulsectl.PulseSinkInfo, pulsectl.PulseSourceInfo:
        kind._init_from_struct = keep_rate
    return pulsectl


def connect(name: str) -> Server:
    """A context manager. Raises `pulsectl.PulseError` if there is no server, and never starts one."""
    server = pulsectl().Pulse(name, connect=False)
    try:
        server.connect()
    except BaseException:
        server.close()
        raise
    return server


def list_server_devices() -> list[Listing]:
    """Its sources, then its sinks."""

    def ask() -> list[Listing]:
        with connect("aec devices") as server:
            source, sink = defaults(server)
            return listings(server.source_list(), source) + listings(server.sink_list(), sink)

    try:
        return within(ANSWER_LIMIT_S, ask)
    except (TimeoutError, pulsectl().PulseError):
        raise RunError("no PulseAudio or PipeWire server answers") from None


def defaults(server: Server) -> tuple[str | None, str | None]:
    """The names of the default source and sink."""
    info = server.server_info()
    source, sink = os.environ.get("PULSE_SOURCE"), os.environ.get("PULSE_SINK")
    return source or info.default_source_name, sink or info.default_sink_name


def processes_named(server: Server, name: str) -> list[str]:
    """The numbers of the processes that are connected under that name, the earliest first."""
    clients = sorted((client for client in server.client_list() if client.name == name), key=lambda each: each.index)
    return [client.proplist.get("application.process.id") for client in clients]


def is_pipewire(server: Server) -> bool:
    return "PipeWire" in server.server_info().server_name


def listings(entries: list[Entry], default: str | None = None) -> list[Listing]:
    return [_listing(entry, default=entry.name == default) for entry in entries]


def _listing(entry: Entry, *, default: bool) -> Listing:
    is_sink = hasattr(entry, "monitor_source")
    return Listing(
        number=entry.index,
        name=entry.name,
        detail=entry.description,
        inputs=0 if is_sink else entry.channel_count,
        outputs=entry.channel_count if is_sink else 0,
        rate=entry.rate,
        default_input=default and not is_sink,
        default_output=default and is_sink,
    )
