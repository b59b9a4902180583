"""`aec cancel`: a recorded pair, or a folder of them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aec.cli import options
from aec.cli.plotting import check_plot, write_plot
from aec.cli.printing import (
    as_typed,
    erle_line,
    figure,
    print_error,
    print_json,
    print_summary,
    print_table,
    print_warning,
    progress_bar,
)
from aec.errors import InputError, RunError

if TYPE_CHECKING:
    from aec.align.survey import Survey
    from aec.files import CancelResult, PairOutcome

_NOTABLE_DRIFT_PPM = 10  # less is within the error of a short recording


@click.command(short_help="Remove the echo from a recorded pair, or from a folder of pairs.")
@click.argument("paths", type=options.PATH, nargs=-1, metavar="[FOLDER]")
@click.option(
    "--far", type=options.PATH, multiple=True, metavar="FILE", help="What the loudspeaker played. May be repeated."
)
@click.option("--mic", type=options.PATH, metavar="FILE", help="What the microphone heard.")
@click.option("-o", "--out", type=options.PATH, metavar="PATH", required=True, help="The file, or folder, to write.")
@options.source_options("far", multiple=True)
@options.source_options("mic")
@click.option(
    "--offset",
    type=float,
    multiple=True,
    metavar="S",
    help="About how many seconds after the mic file the far file starts.  [default: found]",
)
@click.option("--causal", is_flag=True, help="Use nothing of the future: give what a live stream would have given.")
@options.canceller_options
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Pairs of a folder at a time.  [default: the cores]")
@options.plot_option
@options.json_option
@options.force_option
def cancel(
    paths: tuple[Path, ...], far: tuple[Path, ...], mic: Path | None, jobs: int | None, plot: Path | None, **job: Any
) -> None:
    """Remove the far file's echo from the mic file.

    \b
      aec cancel --far far.wav --mic mic.wav -o clean.wav
      aec cancel --far obs.mkv --far-track 1 --mic obs.mkv --mic-track 2 -o clean.wav
      aec cancel --far ana.m4a --far ben.m4a --mic host.wav -o clean.m4a
      aec cancel calls -o cleaned

    The files may differ in format, rate and length, and start up to 10 minutes apart. With several far files, give
    --far-track, --far-channel and --offset once for all of them, or once for each.

    A FOLDER holds pairs named NAME_mic with NAME_far or NAME_lpb, and each becomes NAME_out.
    """
    options.take_settings(dict(job))  # refuse before any work
    if not paths and far and mic:
        _cancel_pair(far=far, mic=mic, plot=plot, **job)
    elif len(paths) != 1 or far or mic or paths[0].is_file():
        raise InputError("give a pair as --far FILE --mic FILE, or else one folder of pairs")
    elif plot:
        raise InputError("--plot draws one pair: give it as --far FILE --mic FILE")
    else:
        _cancel_folder(paths[0], jobs=jobs, **job)


def _cancel_pair(*, plot: Path | None, as_json: bool, **job: Any) -> None:
    from aec.files import cancel_files

    sheet = None
    check_plot(plot, inputs=(*job["far"], job["mic"]), out=job["out"], force=job["force"])
    if plot:
        from aec.plots import CancelSheet

        job["mic"] = mic = options.take_audio(job, "mic")
        sheet = CancelSheet(sample_rate=mic.rate, frames=mic.frames)
    with progress_bar("Cancelling") as progress:
        result = cancel_files(progress=progress, observer=sheet.feed if sheet else None, **job)
    if result.warning:
        print_warning(result.warning)
    if as_json:
        print_json(_as_json(result))
    else:
        print_summary(_summary(result))
    if plot and sheet:
        write_plot(sheet.draw(erle=result.erle, echo_path=result.echo_path), plot)


def _cancel_folder(folder: Path, *, as_json: bool, **job: Any) -> None:
    from aec.files import cancel_folder

    with progress_bar("Cancelling") as progress:
        outcomes = cancel_folder(folder, progress=progress, **job)
    for outcome in outcomes:
        if outcome.error:
            print_error(f"{outcome.name}: {as_typed(outcome.error)}")
        elif outcome.result and outcome.result.warning:
            print_warning(f"{outcome.name}: {as_typed(outcome.result.warning)}")
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if as_json:
        print_json({"pairs": [_outcome_as_json(outcome) for outcome in outcomes], "failed": len(errors)})
    else:
        print_table(("Pair", "Delay", "ERLE", "Result"), map(_row, outcomes), right=("Delay", "ERLE"))
    if errors:
        kind = RunError if any(isinstance(error, RunError) for error in errors) else InputError
        raise kind(f"{len(errors)} of {len(outcomes)} pairs failed")


def _summary(result: "CancelResult") -> dict[str, str]:
    mic, (first, *others) = result.pair.mic, result.pair.surveys
    delays = {f"Delay {n}": f"{_delay(far)} ({far.audio.name})" for n, far in enumerate([first, *others], 1)}
    return {
        "Wrote": f"{result.out} ({mic.seconds:.1f} s at {mic.rate} Hz)",
        **(delays if others else {"Delay": _delay(first)}),
        "ERLE": erle_line(result.erle),
        "Speed": figure(result.speed, "times real time", digits=0 if result.speed >= 10 else 1),
    }


def _delay(far: "Survey") -> str:
    if (track := far.track) is None:
        return "no echo found"
    changes = [f"drifting by {track.drift_ppm:+.0f} ppm"] if abs(track.drift_ppm or 0) >= _NOTABLE_DRIFT_PPM else []
    if leaps := len(far.alignment.moves) - 1:
        changes.append(f"with {leaps} {'leap' if leaps == 1 else 'leaps'}")
    text = ", ".join([figure(track.delay_ms, "ms at the start" if changes else "ms"), *changes])
    return f"{text}; the files were lined up" if far.alignment.changes_far else text


def _row(outcome: "PairOutcome") -> tuple[str, ...]:
    if (result := outcome.result) is None:
        return outcome.name, "-", "-", "failed"
    status = "written, with a warning" if result.warning else "written"
    return outcome.name, figure(result.delay_ms, "ms"), figure(result.erle.erle_db, "dB"), status


def _outcome_as_json(outcome: "PairOutcome") -> dict[str, Any]:
    figures = _as_json(outcome.result) if outcome.result else {"erle_db": None, "delay_ms": None}
    return {"name": outcome.name, "error": outcome.error and as_typed(outcome.error), **figures}


def _as_json(result: "CancelResult") -> dict[str, Any]:
    return {
        "far": result.pair.far.path,
        "mic": result.pair.mic.path,
        "out": result.out,
        "sample_rate": result.pair.mic.rate,
        "duration_s": result.pair.mic.seconds,
        "delay_ms": result.delay_ms,
        "drift_ppm": result.drift_ppm,
        "erle_db": result.erle.erle_db,
        "steady_erle_db": result.erle.steady_db,
        "speed": result.speed,
        "clipped_samples": result.clipped_samples,
        "missing_s": result.pair.mic.missing_s,
        "warning": result.warning and as_typed(result.warning),
        "fars": [_far_as_json(far) for far in result.pair.surveys],
    }


def _far_as_json(far: "Survey") -> dict[str, Any]:
    return {
        "far": far.audio.path,
        "delay_ms": far.track and far.track.delay_ms,
        "drift_ppm": far.track and far.track.drift_ppm,
        "missing_s": far.audio.missing_s,
    }
