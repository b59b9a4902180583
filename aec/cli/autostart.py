"""`aec autostart` and `aec uninstall`: run `aec call` from login on, and take it all away again."""

import contextlib
import sys
from pathlib import Path
from types import ModuleType

import click

from aec.cli.call import build_call, call
from aec.cli.printing import plain
from aec.errors import InputError


@click.command(
    short_help="Start aec call at every login, or stop that.", context_settings={"ignore_unknown_options": True}
)
@click.argument("switch", type=click.Choice(["on", "off"]))
@click.argument("options", nargs=-1, type=click.UNPROCESSED, metavar="[OPTIONS OF AEC CALL]")
def autostart(switch: str, options: tuple[str, ...]) -> None:
    """Run aec call now and at every login, or stop that. It works on Linux and on Windows.

    \b
      aec autostart on
      aec autostart on --denoise --input-device usb
      aec autostart off
    """
    from aec.live.call import control, remote

    if switch == "off":
        _turn_off(_logins())
        remote.release_devices()
        click.echo("aec call no longer starts at login.")
        return
    with call.make_context("aec call", list(options)) as trial:  # a mistake is told now, and not in a log
        choices = dict(trial.params)
        if choices.pop("record") or choices["duration"]:
            raise InputError("a service runs all day, so it takes no --record or --duration")
        del choices["as_json"], choices["force"]
        choices["service"] = sys.platform == "linux"  # elsewhere a device that is missing has no log to be told in
        advice = build_call(**choices).advice
    by_hand = (running := control.running_call()) and not running["service"]
    chosen, *others = _logins()
    _turn_off(others)
    place = plain(chosen.turn_on(options, now=not by_hand))
    if running and by_hand:
        click.echo(f"aec call starts at every login from the next one on, from {place}.")
        click.echo(f"The one that you started (process {running['process']}) goes on, with its own options.")
    else:
        click.echo(f"aec call runs now and at every login, from {place}.")
    click.echo(f"{plain(advice)} Then aec status shows whether it is in use.")


@click.command(short_help="Remove all that aec has set up, before you remove the program.")
def uninstall() -> None:
    """Stop aec call, and remove its start at login, its sound devices, what it remembers, and the compiled kernels."""
    import aec
    from aec.live.call import remote

    remote.reset_microphone()
    _turn_off(_logins())
    remote.stop()
    remote.remove_traces()
    _remove_kernels(Path(aec.__file__).parent)
    click.echo("aec call is stopped, and nothing is set up any more. Now remove the program, the way you installed it:")
    for installer in "pipx", "uv tool", "pip":
        click.echo(f"  {installer} uninstall proportionate-aec")


def _remove_kernels(package: Path) -> None:
    """pip would leave them, since it did not install them."""
    for kernel in package.rglob("__pycache__/*.kernel"):
        with contextlib.suppress(OSError):
            kernel.unlink()


def _turn_off(logins: list[ModuleType]) -> None:
    for login in logins:
        login.turn_off()


def _logins() -> list[ModuleType]:
    """The ways to start at login that may be in use here, with the best first."""
    if sys.platform == "win32":
        from aec.live.call import run_key

        return [run_key]
    from aec.live.call import desktop_entry, systemd

    return [systemd, desktop_entry] if sys.platform != "linux" or systemd.is_present() else [desktop_entry]
