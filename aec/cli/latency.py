"""`aec latency`: a sound card's round trip, or a recorded pair's delay."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from aec.cli import options
from aec.cli.device_options import choose_device, device_options, simulate_option
from aec.cli.plotting import check_plot, write_plot
from aec.cli.printing import figure, print_json, print_summary, progress_bar
from aec.errors import InputError

if TYPE_CHECKING:
    from aec.live import Latency
    from aec.live.devices.device import Device
    from aec.measure import DelayTrack

_LISTED_JUMPS = 5
_NO_DECAY = "not measured: too little of a decay shows above the noise"
_NO_DRIFT = "not measured: the echo is too short or too unsteady"


@click.command(short_help="Measure a sound card's round trip, or a recorded pair's delay.")
@device_options
@simulate_option
@click.option(
    "--sweeps", type=click.IntRange(3, 20), default=5, show_default=True, metavar="N", help="How many to play."
)
@click.option(
    "--level-db",
    type=click.FloatRange(-60, 0),
    default=-15,
    show_default=True,
    metavar="DB",
    help="Their peak, in dBFS.",
)
@click.option("-o", "--out", type=options.PATH, metavar="FILE", help="Save the impulse response as a WAV file.")
@click.option("--far", type=options.PATH, metavar="FILE", help="Measure a recorded pair instead: what was played,")
@click.option("--mic", type=options.PATH, metavar="FILE", help="and what the microphone heard.")
@options.source_options("far")
@options.source_options("mic")
@options.plot_option
@options.json_option
@options.force_option
def latency(plot: Path | None, as_json: bool, force: bool, **given: Any) -> None:
    """Play a few short sweeps, and measure their way from the loudspeaker to the microphone.

    \b
      aec latency --plot room.png -o room.wav
      aec latency --far far.wav --mic mic.wav

    With --far and --mic nothing is played: the pair's delay is followed over time, with its drift and jumps.
    """
    pair = {name: given.pop(name) for name in ("far", "mic", "far_track", "mic_track", "far_channel", "mic_channel")}
    check_plot(plot, inputs=(pair["far"], pair["mic"]), out=given["out"], force=force)
    if all(value is None for value in pair.values()):
        _measure_card(plot=plot, as_json=as_json, force=force, **given)
        return
    if not (pair["far"] and pair["mic"]):
        raise InputError("a recorded pair needs both --far and --mic")
    for name in given:
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise InputError(f"--{name.replace('_', '-')} is for a live measurement, not for --far and --mic")
    _measure_pair(plot=plot, as_json=as_json, **pair)


def _measure_pair(*, plot: Path | None, as_json: bool, **pair: Any) -> None:
    from aec.files import measure_delay_files

    far_file, mic_file = options.take_audio(pair, "far"), options.take_audio(pair, "mic")
    with progress_bar("Measuring") as progress:
        track = measure_delay_files(far=far_file, mic=mic_file, progress=progress)
    if as_json:
        print_json(dataclasses.asdict(track))
    else:
        print_summary(_track_summary(track))
    if plot:
        from aec.plots import plot_delay

        write_plot(plot_delay(track), plot)


def _measure_card(
    *, sweeps: int, level_db: float, out: Path | None, plot: Path | None, as_json: bool, force: bool, **rest: Any
) -> None:
    from aec.files import AudioFile, check_destination, write_audio
    from aec.live import measure_latency

    if out:
        check_destination(out, force=force)
        if out.suffix.lower() != ".wav":
            raise InputError(f"the impulse response is saved as a WAV file, so end {out} in .wav")
    device = _choose_real_device(**rest)
    click.echo("Playing sweeps; keep the room quiet.", err=True)
    result = measure_latency(device, sweeps=sweeps, level_db=level_db)
    if as_json:
        print_json(_card_json(result))
    else:
        print_summary(_card_summary(result))
    if out:
        path = result.round_trip.path
        with write_audio(
            out, like=AudioFile(out, path.sample_rate, 1, len(path.response), "FLOAT"), force=force
        ) as writer:
            writer.write(path.response[:, None])
    if plot:
        from aec.plots import plot_round_trip

        write_plot(plot_round_trip(result.round_trip, driver_ms=result.driver_ms), plot)


def _choose_real_device(*, simulate: bool, **named: Any) -> "Device":
    """While `aec_microphone` is the default, the sweeps would be cancelled before they were measured."""
    from aec.live.call import control, real_devices

    if not simulate and named["input_device"] is None and real_devices.hides_the_microphone():
        return real_devices.find(**named, call=control.running_call())
    return choose_device(simulate=simulate, **named)


def _drift(ppm: float | None) -> str:
    return _NO_DRIFT if ppm is None else f"{ppm:+z.1f} ppm"


def _track_summary(track: "DelayTrack") -> dict[str, str]:
    start, end = figure(track.delay_ms, "ms", 2), figure(track.delays_ms[-1], "ms", 2)
    jumps = [f"{jump.size_ms:+.1f} ms at {jump.time_s:.0f} s" for jump in track.jumps[:_LISTED_JUMPS]]
    if len(track.jumps) > len(jumps):
        jumps.append(f"and {len(track.jumps) - len(jumps)} more")
    ahead = " (negative: the mic is ahead of the far end)" if start.startswith("-") else ""
    return {
        "Delay": f"{start} at the start, {end} at the end{ahead}",
        "Drift": _drift(track.drift_ppm),
        "Jumps": ", ".join(jumps) or "none",
        "Readings": f"{len(track.times_s)}, from {track.times_s[0]:.1f} to {track.times_s[-1]:.1f} s",
    }


def _card_summary(result: "Latency") -> dict[str, str]:
    trip, path = result.round_trip, result.round_trip.path
    lost = f", {result.xruns} xruns" if result.xruns else ""
    return {
        "Round trip": f"{trip.delay_ms:.2f} ms (median of {len(trip.delays_ms)}, spread {trip.spread_ms:.2f} ms{lost})",
        "Driver claims": "unknown" if result.driver_ms is None else figure(result.driver_ms, "ms"),
        "Clock drift": _drift(trip.drift_ppm),
        "Echo return loss": figure(path.return_loss_db, "dB"),
        "Echo path": f"{path.length_ms:.0f} ms long, sparseness {path.sparseness:.2f}; use --tail-ms {path.tail_ms}",
        "Reverberation": _NO_DECAY if path.reverberation_s is None else f"{path.reverberation_s:.2f} s (RT60)",
        "Canceller latency": f"{result.canceller_ms:.1f} ms at {path.sample_rate} Hz",
    }


def _card_json(result: "Latency") -> dict[str, Any]:
    trip, path = result.round_trip, result.round_trip.path
    return {
        "delay_ms": trip.delay_ms,
        "spread_ms": trip.spread_ms,
        "delays_ms": trip.delays_ms,
        "driver_latency_ms": result.driver_ms,
        "drift_ppm": trip.drift_ppm,
        "echo_return_loss_db": path.return_loss_db,
        "path_length_ms": path.length_ms,
        "sparseness": path.sparseness,
        "tail_ms": path.tail_ms,
        "reverberation_time_s": path.reverberation_s,
        "canceller_latency_ms": result.canceller_ms,
        "sample_rate": path.sample_rate,
        "xruns": result.xruns,
    }
