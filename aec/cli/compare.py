"""`aec compare`: algorithms and their parameters side by side, on a recorded pair or on a known echo path."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from aec.algorithms import KNOBS
from aec.cli import options
from aec.cli.compare_report import draw_trials, print_trials, trials_json
from aec.cli.plotting import check_plot, write_plot
from aec.cli.printing import print_json, print_warning, progress_bar
from aec.errors import InputError
from aec.settings import SNR_DB

if TYPE_CHECKING:
    from aec.files import Trial

_ONLY_WITH = {
    "mic": ("mic_track", "mic_channel", "near", "suppress", "denoise"),
    "near": ("near_track", "near_channel"),
    "path": ("path_track", "path_channel", "snr_db", "shift_ms"),
}


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name for value in values for name in value.lower().replace(",", " ").split()]


def _numbers(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[float]:
    try:
        return [float(word) for word in _names(context, option, values) or values]
    except ValueError:
        raise click.BadParameter(f"{' '.join(values)!r} is not a list of numbers, such as 0.1,0.5,1.") from None


def _knob_lists(command: options.Command) -> options.Command:
    for name in reversed(KNOBS):
        option = click.option(
            f"--{name}", multiple=True, callback=_numbers, metavar="LIST", help=options.knob_help(name)
        )
        command = option(command)
    return command


@click.command(short_help="Run several algorithms or settings side by side.")
@click.option("--far", type=options.PATH, metavar="FILE", required=True, help="What the loudspeaker played.")
@click.option("--mic", type=options.PATH, metavar="FILE", help="What the microphone heard,")
@click.option("--path", type=options.PATH, metavar="FILE", help="or an impulse response to make the echo with.")
@click.option("--near", type=options.PATH, metavar="CLEAN", help="The local voice alone, to measure its damage.")
@click.option("-o", "--out", "folder", type=options.PATH, metavar="DIR", help="Write each output here, to listen to.")
@options.source_options("far")
@options.source_options("mic")
@options.source_options("path")
@options.source_options("near")
@click.option(
    "--algorithm",
    "algorithms",
    multiple=True,
    callback=_names,
    metavar="NAMES",
    help="Separated by commas.  [default: all]",
)
@click.option(
    "--domain",
    "domains",
    multiple=True,
    callback=_names,
    metavar="NAMES",
    help="frequency, time, or both.  [default: frequency; time with --path]",
)
@_knob_lists
@click.option("--tail-ms", multiple=True, callback=_numbers, metavar="LIST", help=options.TAIL_HELP)
@click.option("--suppress/--no-suppress", help="Add the residual suppressor, which hides the differences.")
@options.denoise_option
@click.option(
    "--snr-db", type=float, metavar="DB", help=f"With --path: the echo over white noise.  [default: {SNR_DB}]"
)
@click.option("--shift-ms", type=float, metavar="MS", help="With --path: move it this much later, halfway through.")
@click.option("--csv", type=options.PATH, metavar="FILE", help="Write the curves into this file.")
@options.plot_option
@options.json_option
@options.force_option
def compare(*, csv: Path | None, plot: Path | None, as_json: bool, force: bool, **job: Any) -> None:
    """Compare the adaptive filters' convergence, ERLE and share of a CPU core.

    \b
      aec compare --far far.wav --mic mic.wav --plot erle.png
      aec compare --far far.wav --mic mic.wav --algorithm ipnlms,nlms --step 0.1,0.5,1 --csv curves.csv
      aec compare --far speech.wav --path room.wav --shift-ms 6 --plot misalignment.png

    Each algorithm runs with every combination of the listed values that apply to it.
    With --path, the papers' bare filters learn the whole of that path, and their misalignment is measured.
    See `aec cancel --help` for the algorithms in each domain.
    """
    from aec.files import check_destination, write_curves

    inputs = [job[name] for name in ("far", "mic", "path", "near") if job[name]]
    check_plot(plot, inputs=inputs, force=force)
    if csv:
        check_destination(csv, inputs=inputs, force=force)
        if csv.suffix.lower() != ".csv":
            raise InputError(f"the curves are written as CSV, so end {csv} in .csv")
    trials = _run(_typed(job), force=force)
    if (reason := trials[0].erle.reason) and not trials[0].misalignment:
        print_warning(f"there is no ERLE to measure: {reason}")
    for trial in trials:
        if trial.misalignment and math.isnan(trial.misalignment.final_db):
            print_warning(f"{trial.label} diverged, so its curve ends early")
    if as_json:
        print_json(trials_json(trials))
    else:
        print_trials(trials)
    if csv:
        write_curves(trials, csv, force=force)
    if plot:
        write_plot(draw_trials(trials), plot)


def _typed(job: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave. The others have defaults of their own in each kind of comparison."""
    source = click.get_current_context().get_parameter_source
    typed = {name: value for name, value in job.items() if source(name) is not ParameterSource.DEFAULT}
    if typed.get("suppress") is False:
        del typed["suppress"]
    if ("mic" in typed) == ("path" in typed):
        raise InputError("give either --mic, a recording, or --path, an impulse response")
    for needed, names in _ONLY_WITH.items():
        if needed not in typed and (stray := [name for name in names if name in typed]):
            raise InputError(f"--{stray[0].replace('_', '-')} needs --{needed}")
    return typed


def _run(job: dict[str, Any], *, force: bool) -> list["Trial"]:
    from aec.files import compare_files, compare_on_path

    for name in ("far", "mic", "path", "near"):
        if name in job:
            job[name] = options.take_audio(job, name)
    with progress_bar("Comparing") as progress:
        return (compare_files if "mic" in job else compare_on_path)(force=force, progress=progress, **job)
