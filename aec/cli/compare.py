"""`aec compare`: the algorithms side by side on one pair."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aec.cli import options
from aec.cli.erle import erle_json, time_to
from aec.cli.plotting import check_plot, write_plot
from aec.cli.printing import figure, print_json, print_table, print_warning, progress_bar

if TYPE_CHECKING:
    from aec.files import Trial

_FIGURES = ("ERLE", "Steady", "To 10 dB", "To 20 dB", "CPU")


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name for value in values for name in value.lower().replace(",", " ").split()]


@click.command(short_help="Run several algorithms on one pair, side by side.")
@click.option("--far", type=options.PATH, metavar="FILE", required=True, help="What the loudspeaker played.")
@click.option("--mic", type=options.PATH, metavar="FILE", required=True, help="What the microphone heard.")
@click.option("-o", "--out", "folder", type=options.PATH, metavar="DIR", help="Write each output here, to listen to.")
@options.channel_option("far")
@options.channel_option("mic")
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
    help="frequency, time, or both.  [default: frequency]",
)
@options.tail_option
@click.option("--suppress/--no-suppress", help="Add the residual suppressor, which hides the differences.")
@options.plot_option
@options.json_option
@options.force_option
def compare(
    far: Path, mic: Path, far_channel: int | None, mic_channel: int | None, plot: Path | None, as_json: bool, **job: Any
) -> None:
    """Compare the adaptive filters' ERLE, convergence and share of a CPU core.

    \b
      aec compare --far far.wav --mic mic.wav --plot erle.png
      aec compare --far far.wav --mic mic.wav --algorithm ipnlms,nlms --domain frequency,time -o outputs

    See `aec cancel --help` for the algorithms in each domain.
    """
    from aec.files import compare_files, open_audio

    far_file, mic_file = open_audio(far, channel=far_channel), open_audio(mic, channel=mic_channel)
    check_plot(plot, inputs=(far, mic), force=job["force"])
    with progress_bar("Comparing") as progress:
        trials = compare_files(far=far_file, mic=mic_file, progress=progress, **job)
    if reason := trials[0].erle.reason:
        print_warning(f"there is no ERLE to measure: {reason}")
    if as_json:
        print_json({"results": [_as_json(trial) for trial in trials]})
    else:
        print_table(("Algorithm", "Domain", *_FIGURES), map(_row, trials), right=_FIGURES)
        if any(trial.erle.noise_limited for trial in trials):
            click.echo("* held down by the room's noise")
    if plot:
        from aec.plots import plot_comparison

        results = {f"{trial.settings.algorithm}, {trial.settings.domain}": trial.erle for trial in trials}
        write_plot(plot_comparison(results), plot)


def _row(trial: "Trial") -> tuple[str, ...]:
    erle = trial.erle
    times = ["-" if erle.reason else time_to(seconds) for seconds in (erle.time_to_10_db_s, erle.time_to_20_db_s)]
    steady = ("*" if erle.noise_limited else "") + figure(erle.steady_db, "dB")
    cpu = figure(trial.cpu_percent, "%", digits=2)
    return trial.settings.algorithm, trial.settings.domain, figure(erle.erle_db, "dB"), steady, *times, cpu


def _as_json(trial: "Trial") -> dict[str, Any]:
    names = {"algorithm": trial.settings.algorithm, "domain": trial.settings.domain}
    return names | erle_json(trial.erle) | {"cpu_percent": trial.cpu_percent, "out": trial.out}
