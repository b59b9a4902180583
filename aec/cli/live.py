"""`aec live`: play a file and cancel its echo from the microphone."""

from pathlib import Path
from typing import Any

import click

from aec.cli import options
from aec.cli.device_options import choose_device, simulate_option
from aec.cli.options import take_settings
from aec.cli.plotting import check_plot, write_plot
from aec.cli.streaming import Screen, run_stream, stream_options


@click.command(short_help="Play a file and cancel its echo from the microphone.")
@click.option("--far", type=options.PATH, metavar="FILE", required=True, help="What to play.")
@options.source_options("far")
@click.option("-o", "--out", type=options.PATH, metavar="FILE", help="Write the cleaned microphone to this WAV file.")
@click.option("--monitor", metavar="DEVICE", help="Play the cleaned microphone on this device.")
@options.plot_option
@simulate_option
@stream_options
def live(
    *,
    out: Path | None,
    monitor: str | None,
    plot: Path | None,
    record: Path | None,
    duration: float | None,
    as_json: bool,
    force: bool,
    **choices: Any,
) -> None:
    """Play FILE on the loudspeaker and cancel its echo from the microphone.

    \b
      aec live --far speech.wav -o clean.wav
      aec live --far speech.wav --simulate --record demo

    It stops at the end of the file, after --duration, or on Ctrl-C.
    """
    from aec.live.engine.engine import Engine
    from aec.live.monitor.monitor import find_monitor, monitoring_engine
    from aec.live.outlets.recording import plan_recording
    from aec.live.transport.file_player import FilePlayer
    from aec.live.transport.split import play_and_listen

    settings = take_settings(choices)
    file = options.take_audio(choices, "far")
    check_plot(plot, inputs=[file.path], out=out, force=force)
    device = choose_device(**choices)
    player = FilePlayer(file, device)
    if monitor is None:
        engine = Engine(play_and_listen(device, player.playback), settings, duration_s=duration)
    else:
        engine = monitoring_engine(
            device, find_monitor(monitor, device), player.playback, settings, duration_s=duration
        )
    erle = run_stream(
        engine,
        plan_recording(out=out, folder=record, inputs=[file.path], force=force),
        Screen(f"Playing {file.name} through {device.name!r} at {device.rate} Hz. Ctrl-C stops."),
        as_json=as_json,
        go_on=lambda: player.feed(stream_s=engine.status.seconds),
    )
    if plot and erle:
        from aec.plots import plot_erle

        write_plot(plot_erle(erle), plot)
