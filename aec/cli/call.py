"""`aec call`: an echo-free microphone for any call app."""

import sys
from pathlib import Path
from typing import Any

import click

from aec.cli.options import take_settings
from aec.cli.streaming import run_stream, stream_options
from aec.errors import InputError


@click.command(short_help="Give any call app an echo-free microphone.")
@click.option("--speaker-cable", metavar="DEVICE", help="The virtual cable that the app uses as its speaker.")
@click.option("--microphone-cable", metavar="DEVICE", help="The virtual cable that the app uses as its microphone.")
@stream_options
def call(
    *,
    speaker_cable: str | None,
    microphone_cable: str | None,
    record: Path | None,
    duration: float | None,
    as_json: bool,
    force: bool,
    **choices: Any,
) -> None:
    """Give any call app an echo-free microphone.

    On Linux this makes two devices, aec_speaker and aec_microphone, to select in the app;
    --input-device and --output-device then name the sound server's real devices.
    On macOS and Windows, install two virtual cables and name them:

    \b
      aec call --speaker-cable "BlackHole 16ch" --microphone-cable "BlackHole 2ch"
    """
    from aec.live.call.cables import NamedCables
    from aec.live.call.call import Route, call_engine
    from aec.live.call.virtual import VirtualDevices
    from aec.live.outlets.recording import plan_recording

    settings = take_settings(choices)
    route: Route
    if speaker_cable is not None and microphone_cable is not None:
        route = NamedCables(speaker_cable, microphone_cable, **choices)
    elif speaker_cable is None and microphone_cable is None and sys.platform == "linux":
        route = VirtualDevices(**choices)
    else:
        raise InputError(
            "name two virtual cables, such as BlackHole or VB-Cable, with --speaker-cable and --microphone-cable"
        )
    run_stream(
        call_engine(route, settings, duration_s=duration),
        plan_recording(out=None, folder=record, inputs=[], force=force),
        greeting=f"Cancelling the echo on {route.card.name}.\nIn the call app, select {route.advice}. Ctrl-C stops.",
        as_json=as_json,
    )
