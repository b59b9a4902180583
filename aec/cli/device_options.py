"""The options that choose a sound device, shared by every live command."""

from typing import TYPE_CHECKING

import click

from aec.cli.options import Command
from aec.errors import InputError
from aec.settings import BUFFER_MS, MAX_RATE, MIN_RATE

if TYPE_CHECKING:
    from aec.live.devices.device import Device


def device_options(command: Command) -> Command:
    """Adds the parameters `input_device`, `output_device` and `rate`."""
    options = [
        click.option("--input-device", metavar="DEVICE", help="The microphone, by name or number (see aec devices)."),
        click.option("--output-device", metavar="DEVICE", help="The loudspeaker, by name or number."),
        click.option(
            "--rate",
            type=click.IntRange(MIN_RATE, MAX_RATE),
            metavar="HZ",
            help="The stream's sample rate.  [default: the loudspeaker's own]",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


simulate_option = click.option("--simulate", is_flag=True, help="Use a simulated room instead of a sound card.")


def choose_device(
    *,
    input_device: str | None,
    output_device: str | None,
    rate: int | None,
    simulate: bool,
    buffer_ms: float = BUFFER_MS,
) -> "Device":
    from aec.live import SimulatedCard, SoundCard

    if not simulate:
        return SoundCard.find(input_device, output_device, rate=rate, buffer_ms=buffer_ms)
    if input_device is not None or output_device is not None:
        raise InputError("--simulate uses no sound card, so it takes no --input-device or --output-device")
    return SimulatedCard(rate=rate or SimulatedCard.rate)
