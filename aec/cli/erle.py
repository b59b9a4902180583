"""`aec erle`: how much echo a canceller removed, whichever canceller it was."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aec.cli import options
from aec.cli.plotting import check_plot, write_plot
from aec.cli.printing import erle_line, figure, print_json, print_summary, print_table, print_warning, progress_bar
from aec.errors import InputError

if TYPE_CHECKING:
    from aec.measure import Erle

_SUSPICIOUS_GAIN_DB = 3
_MUTED_DB = -15
_OF_EACH_OUTPUT = "out", "out_track", "out_channel", "out_delay_ms"


@click.command(short_help="Measure what any canceller did to the echo and to the voice.")
@click.option("--mic", type=options.PATH, metavar="FILE", required=True, help="What the microphone heard.")
@click.option(
    "--out",
    type=options.PATH,
    metavar="FILE",
    required=True,
    multiple=True,
    help="What the canceller made of it; repeat it to compare several.",
)
@click.option("--far", type=options.PATH, metavar="FILE", help="What the loudspeaker played, to find double talk.")
@click.option("--near", type=options.PATH, metavar="CLEAN", help="The local voice alone, to measure its damage.")
@options.source_options("mic")
@options.source_options("out", multiple=True)
@options.source_options("far")
@options.source_options("near")
@click.option(
    "--out-delay-ms", type=float, multiple=True, metavar="MS", help="The output's delay.  [default: measured]"
)
@options.plot_option
@options.json_option
@options.force_option
def erle(plot: Path | None, as_json: bool, force: bool, **given: Any) -> None:
    """Measure the echo removed while the far end talks alone (ERLE), and the local voice's level over echo and alone.

    \b
      aec erle --far far.wav --mic mic.wav --out clean.wav
      aec erle --far far.wav --mic mic.wav --out ours.wav --out theirs.wav --near near.wav --plot both.png

    The voice's levels are exact with --near, and estimated with --far alone. With neither, everything in the mic is
    taken for echo. The other --out options are given once for all outputs, or once for each.
    """
    from aec.files import measure_erle_files
    from aec.progress import part as share

    for name, part in itertools.product(("far", "near"), ("track", "channel")):
        if given[f"{name}_{part}"] is not None and not given[name]:
            raise InputError(f"--{name}-{part} needs --{name}: name the file again if the signals share it")
    files = {name: options.take_audio(given, name) for name in ("mic", "far", "near") if given[name]}
    outs = [(options.take_audio(each, "out"), each["out_delay_ms"]) for each in _each_output(given)]
    check_plot(plot, inputs=[audio.path for audio in (*files.values(), *(out for out, _ in outs))], force=force)
    results: dict[str, Erle] = {}
    with progress_bar("Measuring") as progress:
        for number, (out, delay_ms) in enumerate(outs):
            if (name := f"channel {out.channel} of {out.name}" if out.channel else out.name) in results:
                raise InputError(f"{name} is given twice as --out")
            own = share(progress, number / len(outs), (number + 1) / len(outs))
            results[name] = measure_erle_files(**files, out=out, out_delay_ms=delay_ms, progress=own)
    for name, result in results.items():
        _check(name, result)
    first, *others = results.values()
    if as_json:
        entries = [
            {"out": name} | erle_json(each) | {"out_delay_ms": each.out_delay_ms} for name, each in results.items()
        ]
        print_json({"results": entries} if others else entries[0])
    elif others:
        print_results([first, *others], before=[{"Output": name} for name in results], after=[{}] * len(results))
    else:
        print_summary(_summary(first, found_talk=len(files) > 1))
    if plot:
        from aec.plots import plot_comparison, plot_erle

        write_plot(plot_comparison(results) if others else plot_erle(first), plot)


def _each_output(given: dict[str, Any]) -> list[dict[str, Any]]:
    count = max(len(given[name]) for name in _OF_EACH_OUTPUT[:3])
    for name in _OF_EACH_OUTPUT:
        if len(given[name]) not in (0, 1, count):
            raise InputError(
                f"give --{name.replace('_', '-')} once, or once for each of the outputs, which number {count}"
            )
    return [{name: ((given[name] or (None,)) * count)[number] for name in _OF_EACH_OUTPUT} for number in range(count)]


def _check(name: str, result: "Erle") -> None:
    if result.erle_db is None and result.voice is None and result.double_talk_level_db is None:
        raise InputError(f"there is no ERLE to measure: {result.reason}")
    if (result.erle_db or 0) < -_SUSPICIOUS_GAIN_DB:
        print_warning(f"{name} is louder than the mic, so --mic and --out may be swapped")
    if (result.double_talk_level_db or 0) < _MUTED_DB:
        print_warning(f"{name} mutes the local sound while the far end plays, and muting alone gives any ERLE")


def print_results(
    results: Sequence["Erle"], *, before: Sequence[Mapping[str, str]], after: Sequence[Mapping[str, str]]
) -> None:
    """A row for each result, between the cells `before` and `after` it. A column with no figure is left out."""
    rows = [{**left, **_cells(result), **right} for left, result, right in zip(before, results, after, strict=True)]
    header = [name for name in rows[0] if name == "ERLE" or any(row[name] != "-" for row in rows)]
    numbers = [name for name in header[1:] if name != "Domain"]
    print_table(header, [[row[name] for name in header] for row in rows], right=numbers)
    if any(result.noise_limited for result in results):
        click.echo("* held down by the room's noise")
    if "Double talk" in header or "Local talk" in header:
        how = "" if results[0].voice else ", estimated; --near makes it exact"
        click.echo(f"Double talk and local talk: the local voice's level{how}")


def _cells(erle: "Erle") -> dict[str, str]:
    return {
        "To 10 dB": "-" if erle.reason else time_to(erle.time_to_10_db_s),
        "To 20 dB": "-" if erle.reason else time_to(erle.time_to_20_db_s),
        "Start": figure(erle.start_db, "dB"),
        "ERLE": figure(erle.erle_db, "dB"),
        "Steady": ("*" if erle.noise_limited else "") + figure(erle.steady_db, "dB"),
        "Double talk": figure(erle.double_talk_level_db, "dB"),
        "Local talk": figure(erle.local_talk_level_db, "dB"),
        "Fidelity": figure(erle.voice.fidelity_db if erle.voice else None, "dB"),
    }


def erle_json(result: "Erle") -> dict[str, Any]:
    return {
        "erle_db": result.erle_db,
        "start_erle_db": result.start_db,
        "steady_erle_db": result.steady_db,
        "time_to_10_db_s": result.time_to_10_db_s,
        "time_to_20_db_s": result.time_to_20_db_s,
        "octaves_db": result.octaves_db,
        "noise_limited": result.noise_limited,
        "counted_s": result.counted_s,
        "double_talk_level_db": result.double_talk_level_db,
        "double_talk_s": result.double_talk_s,
        "local_talk_level_db": result.local_talk_level_db,
        "local_talk_s": result.local_talk_s,
        "voice": result.voice and dataclasses.asdict(result.voice),
    }


def time_to(seconds: float | None) -> str:
    return "never" if seconds is None else figure(seconds, "s", digits=2)


def _summary(result: "Erle", *, found_talk: bool) -> dict[str, str]:
    rows = {"ERLE": erle_line(result)}
    if result.erle_db is not None:
        counted = "of the far end alone" if found_talk else "of sound, all taken for echo; --far leaves out double talk"
        rows |= {
            "Start": f"{figure(result.start_db, 'dB')} over the first two seconds of echo",
            "Time to 10 dB": time_to(result.time_to_10_db_s),
            "Time to 20 dB": time_to(result.time_to_20_db_s),
            "Octave (Hz)": " ".join(f"{hz:>5}" for hz in result.octaves_db),
            "Steady (dB)": " ".join(f"{value:>z5.1f}" for value in result.octaves_db.values()),
            "Counted": f"{result.counted_s:.1f} s {counted}",
        }
    if result.noise_limited:
        rows["Limit"] = "the room's noise holds these figures down"
    missing = "not measured: none was found" if found_talk else "not measured: that takes --far or --near"
    how = "" if result.voice else " (an estimate)"
    for title, level_db, seconds in (
        ("Double talk", result.double_talk_level_db, result.double_talk_s),
        ("Local talk", result.local_talk_level_db, result.local_talk_s),
    ):
        rows[title] = missing if level_db is None else f"voice level {level_db:+z.1f} dB over {seconds:.1f} s{how}"
    if result.double_talk_level_db is None:
        rows["Double talk"] += ", so a mute would score as well"
    if voice := result.voice:
        rows["Voice fidelity"] = f"{voice.fidelity_db:z.1f} dB ({voice.mic_fidelity_db:z.1f} dB in the mic)"
    return rows | {"Output delay": figure(result.out_delay_ms, "ms")}
