"""The `aec` command. Each subcommand has a module, and imports what is slow only once it runs."""

import atexit
import contextlib
import gc
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

import click

from aec.cli.call import call
from aec.cli.cancel import cancel
from aec.cli.compare import compare
from aec.cli.devices import devices
from aec.cli.erle import erle
from aec.cli.interrupts import repeating_lost_signals
from aec.cli.latency import latency
from aec.cli.live import live
from aec.cli.printing import as_typed, print_error, reporting
from aec.errors import InputError, RunError


class _Commands(click.Group):
    """Turns a foreseeable failure of any subcommand into one sentence and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with reporting(), _unwinding_on_sigterm():
                return super().invoke(ctx)
        except (InputError, RunError) as error:
            print_error(as_typed(error, self.commands[str(ctx.invoked_subcommand)]))
            ctx.exit(2 if isinstance(error, InputError) else 1)


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Clean up after SIGTERM as after Ctrl-C, so that no temporary file is left."""
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # no other may handle signals
            previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            restore.callback(signal.signal, signal.SIGTERM, previous)
        yield


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="proportionate-aec", prog_name="aec")
def main() -> None:
    """Remove a loudspeaker's echo from a microphone, in recordings or live.

    Everywhere, "far" is what the loudspeaker plays and "mic" is what the microphone hears.
    """
    atexit.register(gc.freeze)  # collecting numba's objects on the way out would take a quarter of a short run
    click.get_current_context().with_resource(repeating_lost_signals())


main.add_command(cancel)
main.add_command(live)
main.add_command(call)
main.add_command(devices)
main.add_command(latency)
main.add_command(erle)
main.add_command(compare)
