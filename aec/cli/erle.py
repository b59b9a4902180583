"""`aec erle`: how much echo a canceller removed, whichever canceller it was."""

import dataclasses
import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aec.cli import options
from aec.cli.plotting import check_plot, write_plot
from aec.cli.printing import erle_line, figure, print_json, print_summary, print_warning, progress_bar
from aec.errors import InputError

if TYPE_CHECKING:
    from aec.measure import Erle

_SUSPICIOUS_GAIN_DB = 3


@click.command(short_help="Measure how much echo any canceller removed.")
@click.option("--mic", type=options.PATH, metavar="FILE", required=True, help="What the microphone heard.")
@click.option("--out", type=options.PATH, metavar="FILE", required=True, help="What the canceller made of it.")
@click.option("--far", type=options.PATH, metavar="FILE", help="What the loudspeaker played, to find double talk.")
@click.option("--near", type=options.PATH, metavar="CLEAN", help="The local voice alone, to measure its damage.")
@options.source_options("mic")
@options.source_options("out")
@options.source_options("far")
@options.source_options("near")
@click.option("--out-delay-ms", type=float, metavar="MS", help="The output's delay.  [default: measured]")
@options.plot_option
@options.json_option
@options.force_option
def erle(out_delay_ms: float | None, plot: Path | None, as_json: bool, force: bool, **given: Any) -> None:
    """Measure ERLE: the level of the mic over that of the output, while the far end talks alone.

    \b
      aec erle --far far.wav --mic mic.wav --out clean.wav

    Without --far or --near, everything in the mic is taken for echo.
    """
    from aec.files import measure_erle_files

    for name, part in itertools.product(("far", "near"), ("track", "channel")):
        if given[f"{name}_{part}"] is not None and not given[name]:
            raise InputError(f"--{name}-{part} needs --{name}: name the file again if the signals share it")
    names = [name for name in ("mic", "out", "far", "near") if given[name]]
    files = {name: options.take_audio(given, name) for name in names}
    check_plot(plot, inputs=[audio.path for audio in files.values()], force=force)
    with progress_bar("Measuring") as progress:
        result = measure_erle_files(**files, out_delay_ms=out_delay_ms, progress=progress)
    if result.erle_db is None and result.voice is None:
        raise InputError(f"there is no ERLE to measure: {result.reason}")
    if (result.erle_db or 0) < -_SUSPICIOUS_GAIN_DB:
        print_warning("the output is louder than the mic, so --mic and --out may be swapped")
    if as_json:
        voice = result.voice and dataclasses.asdict(result.voice)
        print_json(erle_json(result) | {"out_delay_ms": result.out_delay_ms, "voice": voice})
    else:
        print_summary(_summary(result, found_talk="far" in files or "near" in files))
    if plot:
        from aec.plots import plot_erle

        write_plot(plot_erle(result), plot)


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
    if voice := result.voice:
        rows["Voice level"] = f"{voice.level_db:+z.1f} dB"
        rows["Voice fidelity"] = f"{voice.fidelity_db:z.1f} dB ({voice.mic_fidelity_db:z.1f} dB in the mic)"
    return rows | {"Output delay": figure(result.out_delay_ms, "ms")}
