"""`aec call`: an echo-free microphone for any call app."""

import math
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from click.core import ParameterSource

from aec.cli.options import take_settings
from aec.cli.streaming import Screen, run_stream, serve, stream_options
from aec.errors import InputError, RunError

if TYPE_CHECKING:
    from aec.live.call.steering import Routing
    from aec.live.engine.engine import Engine


@click.command(short_help="Give any call app an echo-free microphone.")
@click.option("--speaker-cable", metavar="DEVICE", help="The virtual cable that the app uses as its speaker.")
@click.option("--microphone-cable", metavar="DEVICE", help="The virtual cable that the app uses as its microphone.")
@click.option("--service", is_flag=True, help="Wait for named devices that are not there yet, and print no summary.")
@stream_options
def call(*, record: Path | None, as_json: bool, force: bool, **choices: Any) -> None:
    """Give any call app an echo-free microphone.

    On Linux it offers aec_microphone: select that in the app, or make it the default.
    It follows the default microphone and loudspeaker, unless options name others,
    and sleeps while no app records.

    On Windows, install VB-Cable and select CABLE Output as the app's microphone.

    On macOS, install two virtual cables and name them:

    \b
      aec call --speaker-cable "BlackHole 16ch" --microphone-cable "BlackHole 2ch"

    While it runs, m mutes, d switches noise removal and a gain control. From elsewhere, use
    aec status, aec mute, aec unmute and aec set. See aec autostart to start it at login.
    """
    from aec.cli.call_keys import CallKeys
    from aec.live.call import control, systemd
    from aec.live.call.steering import Steering
    from aec.live.outlets.recording import plan_recording

    service = choices["service"]
    engine, routing, advice, rests = build_call(**choices)
    steering = Steering(engine, routing, service=service)
    plan = plan_recording(out=None, folder=record, inputs=[], force=force)
    end = time.monotonic() + ((rests and choices["duration"]) or math.inf)  # at rest there is no sound to count
    engine.on_start.append(systemd.tell_ready)

    def go_on() -> bool:
        return time.monotonic() < end

    with control.answering(steering.answer), CallKeys(steering) as keys:
        if service:
            serve(engine, plan, Screen(advice, events_only=True), go_on=go_on)
        else:
            screen = Screen(f"{advice} Ctrl-C stops.", events_only=rests, footer=keys.footer)
            measure = as_json or bool(plan) or not rests  # measuring takes a process, and a fifth of a call's CPU time
            run_stream(engine, plan, screen, as_json=as_json, measure=measure, go_on=go_on)


class Call(NamedTuple):
    engine: "Engine"
    routing: "Routing"
    advice: str
    rests: bool  # while no app records


def build_call(
    *, speaker_cable: str | None, microphone_cable: str | None, service: bool, duration: float | None, **choices: Any
) -> Call:
    """Check the options against this machine. Nothing is opened yet."""
    settings = take_settings(choices)
    if sys.platform == "win32" or (speaker_cable is not None and microphone_cable is not None):
        from aec.live.call.cable_call import CableCall, cable_engine

        cables = CableCall(speaker_cable, microphone_cable, follow=sys.platform == "win32", patient=service, **choices)
        route = cables.route
        advice = f"Cancelling the echo on {route.card.name}.\nIn the call app, select {route.advice}." if route else ""
        return Call(cable_engine(cables, settings, duration_s=duration), cables, advice, rests=False)
    if speaker_cable is not None or microphone_cable is not None or sys.platform != "linux":
        raise InputError("name two virtual cables, such as BlackHole's, with --speaker-cable and --microphone-cable")
    from aec.live.call.keeper import Keeper
    from aec.live.call.loopback import LoopbackEngine

    buffer_ms = choices.pop("buffer_ms")
    if click.get_current_context().get_parameter_source("buffer_ms") is ParameterSource.DEFAULT:
        buffer_ms = None
    try:
        keeper = Keeper(patient=service, **choices)
    except RunError as error:  # a library is missing, and systemd restarts all but status 2
        raise InputError(str(error)) if service else error from None
    engine = LoopbackEngine(keeper, settings, buffer_ms=buffer_ms)
    return Call(engine, keeper, "In the call app, select aec_microphone, or make it the default.", rests=True)
