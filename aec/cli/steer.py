"""`aec status`, `aec mute`, `aec unmute` and `aec set`: see and change the running call."""

from typing import Any

import click

from aec.cli.options import json_option
from aec.cli.printing import figure, print_json, print_summary, print_warning
from aec.errors import InputError


@click.command(short_help="Show what the running aec call is doing.")
@json_option
def status(as_json: bool) -> None:
    """Show the running call's devices, apps and switches, and what looks wrong. Without one, the status is 1."""
    from aec.live.call import control

    call = control.ask("status")
    if as_json:
        print_json(call)
        return
    rows = {
        "Microphone": call["microphone"] or "none, so the call is silent",
        "Loudspeaker": ", ".join(call["loudspeakers"]) or "none",
    }
    if call["apps"] is not None:
        rows["Apps"] = ", ".join(call["apps"]) or f"none records from {call['offered_as']}"
    rows["Muted"] = "yes; aec unmute brings your voice back" if call["muted"] else "no"
    print_summary(rows | _switches(call) | {"Echo": _echo(call)})
    _warn(call)


@click.command(short_help="Silence the running call's microphone.")
def mute() -> None:
    """Silence the microphone that aec call offers, until aec unmute. It stays muted if aec call ends or restarts."""
    _set_mute(True)


@click.command(short_help="Let the running call hear you again.")
def unmute() -> None:
    """Undo aec mute, or a mixer's mute of aec_microphone."""
    _set_mute(False)


@click.command("set", short_help="Switch noise removal or gain control in the running call.")
@click.option("--denoise/--no-denoise", default=None, help="Remove the room's noise too, or stop that.")
@click.option("--agc/--no-agc", default=None, help="Bring your voice to a steady level, or stop that.")
def set_switches(**switches: bool | None) -> None:
    """Change the running call, with no gap in its sound. It holds until aec call ends."""
    from aec.live.call import control

    if all(value is None for value in switches.values()):
        raise InputError("say what to change: --denoise, --no-denoise, --agc or --no-agc")
    print_summary(_switches(control.ask("set", **switches)))


def _set_mute(muted: bool) -> None:
    from aec.live.call import remote

    call = remote.mute(muted)
    click.echo("Muted." if muted else "Unmuted.")
    if call:
        _warn(call)
    else:
        print_warning("aec call is not running or does not answer, so no echo is cancelled")


def _switches(call: dict[str, Any]) -> dict[str, str]:
    return {"Noise removal": "on" if call["denoise"] else "off", "Gain control": "on" if call["agc"] else "off"}


def _echo(call: dict[str, Any]) -> str:
    if not call["listening"]:
        return "none to cancel while the microphone is closed"
    if call["delay_ms"] is None:
        return "none heard yet"
    removed = "" if call["recent_erle_db"] is None else f", lately by {figure(call['recent_erle_db'], 'dB', 0)}"
    return f"cancelled{removed}"


def _warn(call: dict[str, Any]) -> None:
    for warning in call["warnings"]:
        print_warning(warning)
