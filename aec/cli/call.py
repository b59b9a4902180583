"""`aec call`: an echo-free microphone for any call app."""

import math
import sys
import time
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from aec.cli.options import take_settings
from aec.cli.streaming import run_stream, serve, stream_options
from aec.errors import InputError


@click.command(short_help="Give any call app an echo-free microphone.")
@click.option("--speaker-cable", metavar="DEVICE", help="The virtual cable that the app uses as its speaker.")
@click.option("--microphone-cable", metavar="DEVICE", help="The virtual cable that the app uses as its microphone.")
@click.option("--service", is_flag=True, help="Wait for named devices that are not there yet, and print no summary.")
@stream_options
def call(
    *,
    speaker_cable: str | None,
    microphone_cable: str | None,
    service: bool,
    record: Path | None,
    duration: float | None,
    as_json: bool,
    force: bool,
    **choices: Any,
) -> None:
    """Give any call app an echo-free microphone.

    On Linux it offers aec_microphone: select that in the app, or make it the default.
    It follows the default microphone and loudspeaker, unless options name others,
    and sleeps while no app records. See aec autostart to start it at login.

    On Windows, install VB-Cable and select CABLE Output as the app's microphone.

    On macOS, install two virtual cables and name them:

    \b
      aec call --speaker-cable "BlackHole 16ch" --microphone-cable "BlackHole 2ch"
    """
    from aec.live.call.cables import NamedCables, cable_engine
    from aec.live.call.loopback import loopback_engine
    from aec.live.outlets.recording import plan_recording

    settings = take_settings(choices)
    if sys.platform == "win32" or (speaker_cable is not None and microphone_cable is not None):
        cables = NamedCables(speaker_cable, microphone_cable, **choices)
        engine = cable_engine(cables, settings, duration_s=duration)
        greeting = f"Cancelling the echo on {cables.card.name}.\nIn the call app, select {cables.advice}."
        wall_s, events_only = math.inf, service
    elif speaker_cable is None and microphone_cable is None and sys.platform == "linux":
        if click.get_current_context().get_parameter_source("buffer_ms") is ParameterSource.DEFAULT:
            choices["buffer_ms"] = None
        engine = loopback_engine(settings, patient=service, **choices)
        greeting = "In the call app, select aec_microphone, or make it the default."
        wall_s, events_only = duration or math.inf, True  # at rest it takes no sound that could be counted
    else:
        raise InputError("name two virtual cables, such as BlackHole's, with --speaker-cable and --microphone-cable")
    plan, end = plan_recording(out=None, folder=record, inputs=[], force=force), time.monotonic() + wall_s

    def go_on() -> bool:
        return time.monotonic() < end

    if service:
        serve(engine, plan, greeting=greeting, go_on=go_on, events_only=events_only)
    else:
        greeting += " Ctrl-C stops."
        run_stream(engine, plan, greeting=greeting, as_json=as_json, go_on=go_on, events_only=events_only)
