"""Making `aec_microphone`. A Pulse client cannot be a source, so it is the monitor of a sink under another name."""

from aec.errors import InputError, RunError
from aec.live.call.server import Entry, Server, pulsectl

MICROPHONE = "aec_microphone"
INTERNAL = "aec_internal"  # the sink that the cleaned sound is played into
NOWHERE = "aec_nowhere"
_TAG = "aec.owner"
_MONO = "channels=1 channel_map=mono"
# What each server reads as the last choice for a default: PipeWire a number, PulseAudio a class.
_LAST_CHOICE = "priority.session=-20 device.class=modem"


def is_ours(device: Entry) -> bool:
    return device.name.removesuffix(".monitor") in (MICROPHONE, INTERNAL, NOWHERE)


def provide(server: Server, devices: list[Entry], rate: int) -> bool:
    """Whether the devices had to be made. A killed run's are taken over, so that a call on them goes on."""
    found = {device.name: device for device in devices if device.name in (MICROPHONE, INTERNAL)}
    if taken := [name for name, device in found.items() if _TAG not in device.proplist]:
        raise InputError(f"another program has a sound device named {taken[0]}: remove or rename it")
    if len(found) == 2:
        return False
    remove(server)
    _add_sink(server, INTERNAL, rate, _LAST_CHOICE)
    source = f"master={INTERNAL}.monitor source_name={MICROPHONE} {_MONO}"
    _load(server, "module-remap-source", f"{source} source_properties={_properties(MICROPHONE)}")
    return True


def keep_apps_out(server: Server, sinks: list[Entry], rate: int) -> None:
    """Were the internal sink the only one, apps would play into the call. So stand in for the server's dummy output."""
    alone, standing_in = all(map(is_ours, sinks)), any(sink.name == NOWHERE for sink in sinks)
    if alone and not standing_in:
        _add_sink(server, NOWHERE, rate, "priority.session=-10")
    elif standing_in and not alone:
        for module in _modules(server, f"sink_name={NOWHERE} "):
            server.module_unload(module.index)


def remove(server: Server) -> None:
    for module in sorted(_modules(server), key=lambda module: module.name != "module-remap-source"):
        server.module_unload(module.index)


def _add_sink(server: Server, name: str, rate: int, extra: str) -> None:
    sink = f"sink_name={name} format=float32le rate={rate} {_MONO} sink_properties={_properties(name, extra)}"
    # Without `norewinds` PulseAudio renders two seconds ahead. PipeWire does not know the word, and may refuse it.
    _load(server, "module-null-sink", sink + " norewinds=1" * ("PipeWire" not in server.server_info().server_name))


def _load(server: Server, module: str, arguments: str) -> None:
    try:
        server.module_load(module, arguments)
    except pulsectl().PulseError:
        raise RunError(f"The sound server did not load {module}") from None


def _properties(name: str, extra: str = "") -> str:
    return f"'device.description={name} {_TAG}=call {extra}'"


def _modules(server: Server, having: str = "") -> list[Entry]:
    return [each for each in server.module_list() if all(text in (each.argument or "") for text in (_TAG, having))]
