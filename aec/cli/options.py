"""Options that keep one name and one meaning across the commands."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from aec.algorithms import ALGORITHMS, KNOBS, PerTap, defaults, owners_of
from aec.settings import MAX_TAIL_MS, MIN_TAIL_MS, USUAL_TAIL_MS, Settings

if TYPE_CHECKING:
    from aec.files import AudioFile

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
TAIL_HELP = (
    f"How much of the room's reverberation the filter covers, {MIN_TAIL_MS} to {MAX_TAIL_MS}."
    f"  [default: {USUAL_TAIL_MS}, and more if the room needs it]"
)
tail_option = click.option("--tail-ms", type=float, metavar="MS", help=TAIL_HELP)
suppress_option = click.option(
    "--no-suppress",
    "suppress",
    is_flag=True,
    callback=lambda _context, _option, given: not given,
    help="Run the adaptive filter alone, without the residual suppressor.",
)
denoise_option = click.option("--denoise", is_flag=True, help="Remove the room's noise too: fans, keys, traffic.")
agc_option = click.option("--agc", is_flag=True, help="Bring the local voice to a steady level.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
plot_option = click.option("--plot", type=PATH, metavar="FILE", help="Draw the result into a PNG, SVG or PDF file.")
force_option = click.option("--force", is_flag=True, help="Replace output files that exist.")


def canceller_options(command: Command) -> Command:
    """Add the fields of `Settings` that do not follow from the sound, named as `EchoCanceller` takes them."""
    for name in reversed(KNOBS):
        command = click.option(f"--{name}", type=float, metavar="X", help=knob_help(name))(command)
    return algorithm_option(domain_option(tail_option(suppress_option(denoise_option(agc_option(command))))))


def knob_help(name: str) -> str:
    """A parameter's meaning and range, and its default in each algorithm that has it."""
    users: dict[tuple[str, str], list[str]] = {}
    for domain, algorithms in owners_of(name).items():
        for algorithm in algorithms:
            value = defaults(algorithm, domain)[name]
            text = "automatic" if value is None else f"{value:g}{'/taps' if isinstance(value, PerTap) else ''}"
            users.setdefault((text, domain), []).append(algorithm)
    usual = "; ".join(
        f"{text} for {'all' if tuple(names) == ALGORITHMS[domain] else ', '.join(names)} in {domain}"
        for (text, domain), names in users.items()
    )
    knob = KNOBS[name]
    return f"{knob.meaning}, {knob.low:g} to {knob.high:g}.  [default: {usual}]"


def take_settings(choices: dict[str, Any]) -> Settings:
    """Remove the canceller's options from `choices`, and check them."""
    return Settings(
        **{field.name: choices.pop(field.name) for field in dataclasses.fields(Settings) if field.name in choices}
    )


def source_options(signal: str, *, multiple: bool = False) -> Callable[[Command], Command]:
    """Add `--far-track` and `--far-channel` or the like, for signals that share a file."""
    track, channel = (
        click.option(
            f"--{signal}-{name}", type=int, multiple=multiple, metavar="N", help=f"Use only this {text}, from 1."
        )
        for name, text in (("track", f"audio track of the {signal} file"), ("channel", f"channel of the {signal} file"))
    )
    return lambda command: track(channel(command))


def take_audio(choices: dict[str, Any], signal: str) -> "AudioFile":
    """Remove a signal's file and its `source_options` from `choices`, and open it."""
    from aec.files import open_audio

    path, track, channel = (choices.pop(signal + suffix, None) for suffix in ("", "_track", "_channel"))
    return open_audio(path, track=track, channel=channel, role=signal)
