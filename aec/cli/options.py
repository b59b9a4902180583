"""Options that keep one name and one meaning across the commands."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from aec.settings import ALGORITHMS, MAX_TAIL_MS, MIN_TAIL_MS, Settings

Command = TypeVar("Command", bound=Callable[..., Any])

# click checks nothing here: `aec.files` does, and says what is wrong in one sentence.
PATH = click.Path(path_type=Path, readable=False)

_TIME_ONLY = [name for name in ALGORITHMS["time"] if name not in ALGORITHMS["frequency"]]

algorithm_option = click.option(
    "--algorithm",
    type=str.lower,
    default=Settings.algorithm,
    show_default=True,
    metavar="NAME",
    help=f"The gain rule: {', '.join(ALGORITHMS['frequency'])}; with --domain time also {', '.join(_TIME_ONLY)}.",
)
domain_option = click.option(
    "--domain",
    type=str.lower,
    default=Settings.domain,
    show_default=True,
    metavar="|".join(ALGORITHMS),
    help="Adapt per frequency bin, or sample by sample.",
)
tail_option = click.option(
    "--tail-ms",
    type=float,
    default=Settings.tail_ms,
    show_default=True,
    metavar="MS",
    help=f"How much of the room's reverberation the filter covers, {MIN_TAIL_MS} to {MAX_TAIL_MS}.",
)
suppress_option = click.option(
    "--no-suppress",
    "suppress",
    is_flag=True,
    callback=lambda _context, _option, given: not given,
    help="Run the adaptive filter alone, without the residual suppressor.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
plot_option = click.option("--plot", type=PATH, metavar="FILE", help="Draw the result into a PNG, SVG or PDF file.")
force_option = click.option("--force", is_flag=True, help="Replace output files that exist.")


def canceller_options(command: Command) -> Command:
    """Add `algorithm`, `domain`, `tail_ms` and `suppress`, named as `EchoCanceller` takes them."""
    return algorithm_option(domain_option(tail_option(suppress_option(command))))


def channel_option(signal: str) -> Callable[[Command], Command]:
    """Add `--far-channel`, `--mic-channel` or the like, for signals that share a file."""
    return click.option(
        f"--{signal}-channel", type=int, metavar="N", help=f"Use only this channel of the {signal} file, from 1."
    )
