"""The `aec` command. Each subcommand has a module, and imports what is slow only once it runs."""

import atexit
import contextlib
import gc
import os
import signal
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from typing import Any

import click

from aec.cli.autostart import autostart, uninstall
from aec.cli.call import call
from aec.cli.cancel import cancel
from aec.cli.check import check
from aec.cli.compare import compare
from aec.cli.devices import devices
from aec.cli.erle import erle
from aec.cli.interrupts import repeating_lost_signals
from aec.cli.latency import latency
from aec.cli.live import live
from aec.cli.printing import as_typed, print_error, reporting
from aec.cli.simulate import simulate
from aec.cli.steer import mute, set_switches, status, unmute
from aec.cli.streams import usable_streams
from aec.cli.warm_up import warm_up
from aec.errors import InputError, RunError


class _Commands(click.Group):
    """Turns a foreseeable failure of any subcommand into one sentence and an exit status."""

    def main(self, *args: Any, **options: Any) -> Any:
        with usable_streams():
            # On Windows click would take `-o take[1].wav` for a pattern, and write to take1.wav.
            return super().main(*args, windows_expand_args=False, **options)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, rest, parent=ctx)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with reporting(), _unwinding_on_signals():
                return super().invoke(ctx)
        except (InputError, RunError) as error:
            print_error(as_typed(error, self.commands.get(str(ctx.invoked_subcommand))))
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except MemoryError:
            print_error("there is not enough memory for this job")
            ctx.exit(1)


def _refuse_repeats(command: click.Command, args: list[str], *, parent: click.Context) -> None:
    """click would keep the last value, and drop the others without a word."""
    trial = click.Context(command, parent, resilient_parsing=True)  # the command keeps this context's names for help
    *_, given = command.make_parser(trial).parse_args(list(args))
    for option, count in Counter(given).items():
        harmless = (
            not isinstance(option, click.Option) or option.multiple or (option.is_flag and not option.secondary_opts)
        )
        if count > 1 and not harmless:
            names = " or ".join([option.opts[-1], *option.secondary_opts])
            raise InputError(f"{names} is given {count} times, but aec {command.name} takes it only once")


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Clean up after a kill or a closed terminal as after Ctrl-C, so that no temporary file is left."""
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # no other may handle signals
            for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
                if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                    previous = signal.signal(number, lambda number, _: sys.exit(128 + number))
                    restore.callback(signal.signal, number, previous)
        yield


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="proportionate-aec", prog_name="aec")
def main() -> None:
    """Remove a loudspeaker's echo from a microphone, in recordings or live.

    Everywhere, "far" is what the loudspeaker plays and "mic" is what the microphone hears.
    """
    os.environ.setdefault(
        "OPENBLAS_NUM_THREADS", "1"
    )  # the matrices are small, and its idle threads spin on every core
    atexit.register(gc.freeze)  # collecting numba's objects on the way out would take a quarter of a short run
    click.get_current_context().with_resource(repeating_lost_signals())


main.add_command(cancel)
main.add_command(live)
main.add_command(call)
main.add_command(autostart)
main.add_command(check)
main.add_command(status)
main.add_command(mute)
main.add_command(unmute)
main.add_command(set_switches)
main.add_command(uninstall)
main.add_command(devices)
main.add_command(latency)
main.add_command(erle)
main.add_command(compare)
main.add_command(simulate)
main.add_command(warm_up)
