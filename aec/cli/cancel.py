"""`aec cancel`: a recorded pair, or a folder of them."""

import threading
from collections.abc import Callable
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
    from matplotlib.figure import Figure

    from aec.align.survey import Survey
    from aec.files import AudioFile, CancelResult, PairOutcome

_NOTABLE_DRIFT_PPM = 10  # less is within the error of a short recording
_LITTLE_ECHO_S = 5
_LEAKS = {
    "mix": "a mix that holds the microphone, which was taken out of it first",
    "bleed": "a microphone that hears the local talker too, whose voice was kept",
    "return": "sends the local voice back, which was kept",
}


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
      aec cancel --far obs.mkv --far-track 1 --mic obs.mkv --mic-track 2 -o clean.mkv
      aec cancel --far ana.m4a --far ben.m4a --mic host.wav -o clean.m4a
      aec cancel --mic talk.wav --denoise -o clean.wav
      aec cancel calls -o cleaned

    The files may differ in format, rate and length, and start up to 10 minutes apart. With several far files, give
    --far-track, --far-channel and --offset once for all of them, or once for each.

    An output named .mkv, .mp4, .mov or .webm is the mic's file with that track replaced. With --denoise or --agc, --far
    may be left out.

    A FOLDER holds pairs named NAME_mic with NAME_far or NAME_lpb, or files that hold both as --far-track and
    --mic-track. Each becomes NAME_out, and those that are done are skipped.
    """
    options.take_settings(dict(job))  # refuse before any work
    if not paths and mic:
        _cancel_pair(far=far, mic=mic, plot=plot, **job)
    elif len(paths) != 1 or far or mic or paths[0].is_file():
        raise InputError("give a pair as --far FILE --mic FILE, or else one folder of pairs")
    else:
        _cancel_folder(paths[0], jobs=jobs, plot=plot, **job)


def _cancel_pair(*, plot: Path | None, as_json: bool, **job: Any) -> None:
    with progress_bar("Cancelling") as progress:
        result, picture = _cancel_and_draw(plot, progress=progress, **job)
    if result.warning:
        print_warning(result.warning)
    if as_json:
        print_json(_as_json(result))
    else:
        print_summary(_summary(result))
    if plot:
        write_plot(picture(), plot)


def _cancel_and_draw(plot: Path | None, **job: Any) -> tuple["CancelResult", Callable[[], "Figure"]]:
    from aec.files import cancel_files

    check_plot(plot, inputs=(*job["far"], job["mic"]), out=job["out"], force=job["force"])
    if plot:
        from aec.plots import CancelSheet

        job["mic"] = mic = options.take_audio(job, "mic")
        job["observer"] = (sheet := CancelSheet(sample_rate=mic.rate, frames=mic.frames)).feed
    result = cancel_files(**job)
    return result, lambda: sheet.draw(erle=result.erle, echo_path=result.echo_path)


def _cancel_folder(folder: Path, *, plot: Path | None, as_json: bool, **job: Any) -> None:
    from aec.files import cancel_folder

    context, drawing = click.get_current_context(), threading.Lock()

    def cancel_one(*, out: Path, **pair: Any) -> "CancelResult":
        own_plot = plot and plot.parent / (out.stem.removesuffix("out") + plot.name)
        result, picture = _cancel_and_draw(own_plot, out=out, **pair)
        if own_plot:
            with drawing, context.scope(cleanup=False):  # matplotlib is for one thread at a time
                write_plot(picture(), own_plot)
        return result

    with progress_bar("Cancelling") as progress:
        outcomes = cancel_folder(folder, progress=progress, cancel=cancel_one, **job)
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
        if done := sum(bool(outcome.already_done) for outcome in outcomes):
            click.echo(f"Skipped {done} of {len(outcomes)} as done already; --force does them again.")
    if errors:
        kind = RunError if any(isinstance(error, RunError) for error in errors) else InputError
        raise kind(f"{len(errors)} of {len(outcomes)} pairs failed")


def _summary(result: "CancelResult") -> dict[str, str]:
    pair, erle = result.pair, result.erle
    rows = {"Wrote": f"{result.out} ({pair.mic.seconds:.1f} s at {pair.mic.rate} Hz)"}
    for number, (far, found) in enumerate(zip(pair.fars, pair.surveys, strict=True), 1):
        label, name = (f" {number}", f" ({far.name})") if len(pair.fars) > 1 else ("", "")
        rows[f"Delay{label}"] = _delay(found) + name
        if found.leak and found.has_echo:
            rows[f"Far{label}"] = _LEAKS[found.leak]
    if pair.fars:
        little = erle.erle_db is not None and erle.counted_s < _LITTLE_ECHO_S
        rows["ERLE"] = erle_line(erle) + (f", from only {erle.counted_s:.1f} s of echo" if little else "")
    talk = figure(result.local_talk_s, "s") if result.local_talk_s else "none found"
    rows["Local talk"] = "untouched: the mic was written unchanged" if result.local_talk_s is None else talk
    return rows | {"Speed": figure(result.speed, "times real time", digits=0 if result.speed >= 10 else 1)}


def _delay(far: "Survey") -> str:
    if (track := far.track) is None:
        return "unknown: the echo is a steady tone" if far.has_echo else "no echo found"
    changes = [f"drifting by {track.drift_ppm:+.0f} ppm"] if abs(track.drift_ppm or 0) >= _NOTABLE_DRIFT_PPM else []
    if leaps := len(far.alignment.moves) - 1:
        changes.append(f"with {leaps} {'leap' if leaps == 1 else 'leaps'}")
    text = ", ".join([figure(track.delay_ms, "ms at the start" if changes else "ms"), *changes])
    return f"{text}; the files were lined up" if far.alignment.changes_far else text


def _row(outcome: "PairOutcome") -> tuple[str, ...]:
    if (result := outcome.result) is None:
        return outcome.name, "-", "-", "skipped" if outcome.already_done else "failed"
    status = "written, with a warning" if result.warning else "written"
    return outcome.name, figure(result.delay_ms, "ms"), figure(result.erle.erle_db, "dB"), status


def _outcome_as_json(outcome: "PairOutcome") -> dict[str, Any]:
    figures = _as_json(outcome.result) if outcome.result else {"erle_db": None, "delay_ms": None}
    state = {"error": outcome.error and as_typed(outcome.error), "skipped": bool(outcome.already_done)}
    return {"name": outcome.name, **state, "out": outcome.already_done, **figures}


def _as_json(result: "CancelResult") -> dict[str, Any]:
    return {
        "far": result.pair.far.path if result.pair.fars else None,
        "mic": result.pair.mic.path,
        "out": result.out,
        "sample_rate": result.pair.mic.rate,
        "duration_s": result.pair.mic.seconds,
        "delay_ms": result.delay_ms,
        "drift_ppm": result.drift_ppm,
        "erle_db": result.erle.erle_db,
        "steady_erle_db": result.erle.steady_db,
        "counted_s": result.erle.counted_s,
        "local_talk_s": result.local_talk_s,
        "speed": result.speed,
        "clipped_samples": result.clipped_samples,
        "missing_s": result.pair.mic.missing_s,
        "warning": result.warning and as_typed(result.warning),
        "fars": list(map(_far_as_json, result.pair.fars, result.pair.surveys)),
    }


def _far_as_json(far: "AudioFile", found: "Survey") -> dict[str, Any]:
    return {
        "far": far.path,
        "delay_ms": found.track and found.track.delay_ms,
        "drift_ppm": found.track and found.track.drift_ppm,
        "leak": found.leak,
        "missing_s": far.missing_s,
    }
