"""The real microphone and loudspeaker behind a call, for measuring them whether or not one runs."""

import sys

from aec.errors import RunError
from aec.live.call.choice import Speakers, microphone_choice
from aec.live.call.control import Message
from aec.live.call.scene import MICROPHONE, Scene
from aec.live.call.server import ANSWER_LIMIT_S, connect, defaults, pulsectl
from aec.live.devices import endpoints
from aec.live.devices.card import SoundCard
from aec.live.devices.device import Device
from aec.live.devices.server_card import ServerCard
from aec.live.devices.threads import within


def find(input_device: str | None, output_device: str | None, *, rate: int | None, call: Message | None) -> Device:
    """Those that are named, or else those that the running `call` uses, or would use."""
    if call:
        input_device = input_device or call["microphone"]
        output_device = output_device or next(iter(call["loudspeakers"]), None)
    if sys.platform == "linux" and default_source():
        return within(2 * ANSWER_LIMIT_S, lambda: _on_the_server(input_device, output_device, rate))
    found = endpoints.look()
    microphone, speaker = (
        next((name for name in names if "VB-Audio" not in name), None)
        for names in (found.default_inputs, found.default_outputs)
    )
    return SoundCard.find(input_device or microphone, output_device or speaker, rate=rate)


def hides_the_microphone() -> bool:
    """Whether a program that takes the default input would get the cleaned sound."""
    return sys.platform == "linux" and default_source() == MICROPHONE


def default_source() -> str | None:
    def ask() -> str | None:
        try:
            with connect("aec check") as server:
                return defaults(server)[0]
        except pulsectl().PulseError:
            return None

    try:
        pulsectl()
        return within(ANSWER_LIMIT_S, ask)
    except (RunError, TimeoutError):
        return None


def _on_the_server(input_device: str | None, output_device: str | None, rate: int | None) -> ServerCard:
    with connect("aec check") as server:
        scene, (source, sink) = Scene(server), defaults(server)
    microphones, speakers = microphone_choice(input_device), Speakers(output_device)
    microphones.require(scene.real_sources)
    if speakers.named:
        speakers.named.require(scene.real_sinks)
    microphone = microphones.pick(scene.real_sources, source)
    if not microphone:
        raise RunError("no microphone is plugged in")
    if not (heard := speakers.pick(scene, sink, microphone, in_call=False)):
        raise RunError("no loudspeaker is the default output: choose one in the sound settings")
    return ServerCard(microphone.name, heard[0].name, rate or heard[0].rate)
