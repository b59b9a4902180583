"""Making `aec_microphone`, and leaving it in good order.

A Pulse client cannot be a source, so it is the monitor of a sink under another name. When a source goes, the server
moves its apps to another, which is not muted. So it is never removed while it is muted or in use.
"""

import contextlib
import time

from aec.errors import InputError, RunError
from aec.live.call.scene import INTERNAL, MICROPHONE, NOWHERE, Scene, app_name, is_ours
from aec.live.call.server import Entry, Server, is_pipewire, pulsectl

STREAMS = "aec call"  # the application name of its streams
INAUDIBLE = 0.1  # as a mixer's slider goes: -60 dB
NEGOTIATING_S = 0.2  # PipeWire gives a new stream's volume as zero until it has a format
_TAG = "aec.owner"
_MONO = "channels=1 channel_map=mono"
# What each server reads as the last choice for a default: PipeWire a number, PulseAudio a class.
_LAST_CHOICE = "priority.session=-20 device.class=modem"


def is_made_by_us(device: Entry) -> bool:
    return _TAG in device.proplist


def provide(server: Server, scene: Scene, rate: int) -> bool:
    """Make the next device that is missing, and return whether one was. An earlier run's are taken over."""
    found = {device.name: device for device in scene.sinks + scene.sources if device.name in (MICROPHONE, INTERNAL)}
    if taken := [name for name, device in found.items() if not is_made_by_us(device)]:
        raise InputError(f"another program has a sound device named {taken[0]}: remove or rename it")
    if INTERNAL not in found:
        _add_sink(server, INTERNAL, rate, _LAST_CHOICE)
    elif MICROPHONE not in found:
        # PipeWire would tie a stream that names a monitor to monitors for good.
        master = found[INTERNAL].index if is_pipewire(server) else f"{INTERNAL}.monitor"
        source = f"master={master} source_name={MICROPHONE} {_MONO} source_properties={_properties(MICROPHONE)}"
        _load(server, "module-remap-source", source)
    return len(found) < 2


def feed_from(server: Server, scene: Scene, microphone: Entry | None = None) -> None:
    """Have `aec_microphone` carry the cleaned sound or, given a real microphone, that one's."""
    source = microphone or next((each for each in scene.sources if each.name == f"{INTERNAL}.monitor"), None)
    feed = scene.feed
    if source and feed and feed.source != source.index and "stream.capture.sink" not in feed.proplist:
        with _unless_gone():
            server.source_output_move(feed.index, source.index)


def gather_mutes(server: Server, scene: Scene) -> bool:
    """Leave the mute of `aec_microphone` as the only control in the sound's way. Return whether it was closed.

    Whoever has silenced anything before it may count on that, so the silence is moved there and not undone.
    """
    if silenced := any(map(_is_silenced, parts := _plumbing(scene))):
        time.sleep(NEGOTIATING_S)
        silenced = any(map(_is_silenced, parts := _plumbing(Scene(server))))
    if silenced:
        server.mute(scene.cleaned)
    for part in parts:
        with _unless_gone():
            if part.mute:
                server.mute(part, False)
            if any(volume != 1 for volume in part.volume.values):
                server.volume_set_all_chans(part, 1)
    return silenced


def step_aside(server: Server, scene: Scene, microphone: Entry | None) -> bool:
    """With no canceller, remove the devices or else let `microphone` through. Return whether they stay."""
    if scene.cleaned and is_made_by_us(scene.cleaned):
        gather_mutes(server, scene)
        if scene.cleaned.mute or scene.listeners(paused_too=True):
            feed_from(server, scene, microphone)
            return True
    remove(server)
    return False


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


def _plumbing(scene: Scene) -> list[Entry]:
    """What lies between the real devices and `aec_microphone`."""
    sinks, sources = ({device.index for device in devices} for devices in (scene.sinks, scene.sources))
    streams = [each for each in scene.playbacks if each.sink in sinks]
    streams += [each for each in scene.recordings if each.source in sources]
    devices = [each for each in scene.sinks + scene.sources if each.name.removesuffix(".monitor") == INTERNAL]
    return devices + [each for each in streams if each is scene.feed or app_name(each) == STREAMS]


def _is_silenced(part: Entry) -> bool:
    return part.mute or min(part.volume.values, default=1) < INAUDIBLE


def _add_sink(server: Server, name: str, rate: int, extra: str) -> None:
    sink = f"sink_name={name} format=float32le rate={rate} {_MONO} sink_properties={_properties(name, extra)}"
    # Without `norewinds` PulseAudio renders two seconds ahead. PipeWire does not know the word, and may refuse it.
    _load(server, "module-null-sink", sink + " norewinds=1" * (not is_pipewire(server)))


def _load(server: Server, module: str, arguments: str) -> None:
    try:
        server.module_load(module, arguments)
    except pulsectl().PulseError:
        raise RunError(f"The sound server did not load {module}") from None


def _properties(name: str, extra: str = "") -> str:
    return f"'device.description={name} {_TAG}=call {extra}'"


def _modules(server: Server, having: str = "") -> list[Entry]:
    return [each for each in server.module_list() if all(text in (each.argument or "") for text in (_TAG, having))]


def _unless_gone() -> contextlib.suppress:
    """A stream may have ended since the look, which then brings another look."""
    return contextlib.suppress(pulsectl().PulseOperationFailed, pulsectl().PulseOperationInvalid)
