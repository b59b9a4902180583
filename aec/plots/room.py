"""An echo path: its impulse response, its decay and its frequency response."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aec.measure import EchoPath, RoundTrip
from aec.measure.signals import decibels
from aec.plots.style import BLUE, GREY, ORANGE, PALETTE, VERMILION, in_rows, label, new_figure, say_empty

_RANGE_DB = 80
_SPECTRUM_RANGE_DB = 50
_TICKS_HZ = {100: "100", 200: "200", 500: "500", 1e3: "1k", 2e3: "2k", 5e3: "5k", 1e4: "10k"}


def plot_round_trip(round_trip: RoundTrip, *, driver_ms: float | None = None) -> Figure:
    path, figure = round_trip.path, new_figure(9, 8.5)
    linear, decay, spectrum = figure.subplots(3)
    linear.sharex(decay)
    draw_response(linear, path.response, sample_rate=path.sample_rate)
    label(linear, title=f"Impulse response: round trip {round_trip.delay_ms:.2f} ms", x="Delay (ms)", y="Gain")
    if driver_ms is not None:
        linear.axvline(driver_ms, color=VERMILION, linestyle="--", label=f"driver's claim, {driver_ms:.1f} ms")
        linear.legend(loc="upper right")
    _draw_decay(decay, path, delay_ms=round_trip.delay_ms)
    _draw_spectrum(spectrum, path)
    return figure


def _draw_decay(axes: Axes, path: EchoPath, *, delay_ms: float) -> None:
    times_ms = in_rows(np.arange(len(path.response))).mean(axis=1) * 1000 / path.sample_rate
    peaks = in_rows(path.response**2).max(axis=1)
    axes.plot(times_ms, decibels(peaks / peaks.max()), color=BLUE, linewidth=0.8)
    axes.axvspan(
        delay_ms, delay_ms + path.length_ms, color=ORANGE, alpha=0.2, label=f"echo path, {path.length_ms:.0f} ms"
    )
    axes.legend(loc="upper right")
    axes.set(xlim=(0, 1000 * len(path.response) / path.sample_rate), ylim=(-_RANGE_DB, 3))
    time = "" if path.reverberation_s is None else f": reverberation time {path.reverberation_s:.2f} s"
    label(axes, title=f"Decay{time}", x="Delay (ms)", y="Level (dB re peak)")


def _draw_spectrum(axes: Axes, path: EchoPath) -> None:
    frequencies_hz, gains_db = path.frequency_response()
    axes.semilogx(frequencies_hz, gains_db, color=BLUE)
    axes.set_xticks(list(_TICKS_HZ), list(_TICKS_HZ.values()))
    axes.set(xlim=frequencies_hz[[0, -1]], ylim=(gains_db.max() + 5 - _SPECTRUM_RANGE_DB, gains_db.max() + 5))
    label(axes, title="Frequency response, in sixths of an octave", x="Frequency (Hz)", y="Gain (dB)")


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
