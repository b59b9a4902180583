"""A pair's delay over time, and a sound card's impulse response."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aec.measure import DelayTrack, RoundTrip
from aec.measure.signals import decibels
from aec.plots.style import BLUE, GREY, ORANGE, PALETTE, VERMILION, in_rows, label, new_figure, say_empty, time_unit

_SMALLEST_SPAN_MS = 1.0  # keeps the scatter of a steady delay from filling the plot
_LABELLED_JUMPS = 8
_RANGE_DB = 80


def plot_delay(track: DelayTrack) -> Figure:
    figure = new_figure(9, 4)
    axes = figure.subplots()
    unit_s, time_label = time_unit(track.times_s[-1])
    drift = "" if track.drift_ppm is None else f", drift {track.drift_ppm:+z.1f} ppm"
    label(axes, title=f"Delay {track.delay_ms:z.2f} ms at the start{drift}", x=time_label, y="Delay (ms)")
    axes.plot(track.times_s / unit_s, track.delays_ms, "o", color=BLUE, markersize=4)
    for jump in track.jumps:
        axes.axvline(jump.time_s / unit_s, color=VERMILION, linestyle="--", linewidth=1)
        if len(track.jumps) <= _LABELLED_JUMPS:
            text = f" {jump.size_ms:+.1f} ms"
            axes.text(jump.time_s / unit_s, 0.95, text, color=VERMILION, transform=axes.get_xaxis_transform())
    margin = max(_SMALLEST_SPAN_MS / 2, 0.15 * np.ptp(track.delays_ms))
    axes.set_ylim(track.delays_ms.min() - margin, track.delays_ms.max() + margin)
    axes.set_xlim(left=0)
    axes.ticklabel_format(useOffset=False)
    return figure


def plot_round_trip(round_trip: RoundTrip, *, driver_ms: float | None = None) -> Figure:
    path, figure = round_trip.path, new_figure(9, 6)
    linear, decay = figure.subplots(2, sharex=True)
    draw_response(linear, path.response, sample_rate=path.sample_rate)
    label(linear, title=f"Impulse response: round trip {round_trip.delay_ms:.2f} ms", y="Gain")
    if driver_ms is not None:
        linear.axvline(driver_ms, color=VERMILION, linestyle="--", label=f"driver's claim, {driver_ms:.1f} ms")
        linear.legend(loc="upper right")
    times_ms = in_rows(np.arange(len(path.response))).mean(axis=1) * 1000 / path.sample_rate
    peaks = in_rows(path.response**2).max(axis=1)
    decay.plot(times_ms, decibels(peaks / peaks.max()), color=BLUE, linewidth=0.8)
    span = round_trip.delay_ms, round_trip.delay_ms + path.length_ms
    decay.axvspan(*span, color=ORANGE, alpha=0.2, label=f"echo path, {path.length_ms:.0f} ms")
    decay.legend(loc="upper right")
    decay.set(xlim=(0, None), ylim=(-_RANGE_DB, 3))
    label(decay, title="Decay", x="Delay (ms)", y="Level (dB re peak)")
    return figure


def draw_response(axes: Axes, response: np.ndarray, *, sample_rate: int, start_ms: float = 0) -> None:
    """`response` is `(taps,)` or `(taps, loudspeakers)`. It is drawn from `start_ms` on."""
    if not response.any():
        say_empty(axes, "No echo path was found")
        return
    first = round(start_ms * sample_rate / 1000)
    times_ms = np.arange(first, len(response)) * 1000 / sample_rate
    channels = response.reshape(len(response), -1)[first:].T
    axes.set_prop_cycle(color=PALETTE)
    axes.axhline(0, color=GREY, linewidth=0.5)
    for number, taps in enumerate(channels, 1):
        axes.plot(times_ms, taps, linewidth=0.8, label=f"far channel {number}" if len(channels) > 1 else None)
    if len(channels) > 1:
        axes.legend(loc="upper right", fontsize="small", ncols=2)
