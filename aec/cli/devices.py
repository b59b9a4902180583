"""`aec devices`: the sound devices and their names."""

import contextlib
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from aec.cli.options import json_option
from aec.cli.printing import print_json, print_table
from aec.errors import RunError

if TYPE_CHECKING:
    from aec.live.devices.device import Listing


@click.command(short_help="List the sound devices.")
@json_option
def devices(as_json: bool) -> None:
    """List the sound devices. Choose one by its number, its name, or any words that only it has."""
    from aec.live import list_devices
    from aec.live.call.server import list_server_devices

    cards: list[Listing] = []
    server: list[Listing] = []
    with contextlib.suppress(RunError):  # only Linux has such a server
        server = list_server_devices()
    with contextlib.suppress(*[RunError] * bool(server)):  # aec call can do without PortAudio
        cards = list_devices()
    if as_json:
        print_json({"devices": [asdict(each) for each in cards], "sound_server": [asdict(each) for each in server]})
        return
    if cards:
        _print(cards, "Host API")
    elif not server:
        click.echo("No sound devices were found. aec live --simulate works without one.")
    if server:
        click.echo("\nThe sound server's devices, for aec call:")
        _print(server, "Description")


def _print(listings: "list[Listing]", detail: str) -> None:
    header = ("Number", "Name", detail, "Inputs", "Outputs", "Rate", "Default")
    print_table(header, map(_row, listings), right=("Number", "Inputs", "Outputs", "Rate"))


def _row(device: "Listing") -> list[str]:
    default = ", ".join(["input"] * device.default_input + ["output"] * device.default_output)
    return list(
        map(str, (device.number, device.name, device.detail, device.inputs, device.outputs, device.rate, default))
    )
