"""`aec autostart`: run `aec call` from login on."""

import click

from aec.cli.call import call
from aec.cli.options import take_settings
from aec.cli.printing import plain
from aec.errors import InputError


@click.command(
    short_help="Start aec call at every login, or stop that.", context_settings={"ignore_unknown_options": True}
)
@click.argument("switch", type=click.Choice(["on", "off"]))
@click.argument("options", nargs=-1, type=click.UNPROCESSED, metavar="[OPTIONS OF AEC CALL]")
def autostart(switch: str, options: tuple[str, ...]) -> None:
    """Run aec call now and at every login, as a systemd user service, or stop that.

    \b
      aec autostart on
      aec autostart on --input-device usb
      aec autostart off
    """
    from aec.live.call import service

    if switch == "off":
        service.turn_off()
        click.echo("aec call no longer starts at login.")
        return
    choices = call.make_context("aec call", list(options)).params  # a mistake is told now, not in the journal
    take_settings(choices)
    if choices["record"] or choices["duration"]:
        raise InputError("a service runs all day, so it takes no --record or --duration")
    service.turn_on(options)
    click.echo(f"aec call runs now and at every login, from {plain(service.unit_path())}.")
    click.echo("Select aec_microphone in your call app. To see its log: journalctl --user -u aec-call")
