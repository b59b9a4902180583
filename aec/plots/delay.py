"""A pair's delay over time."""

import numpy as np
from matplotlib.figure import Figure

from aec.measure import DelayTrack
from aec.plots.style import BLUE, VERMILION, label, new_figure, time_unit

_SMALLEST_SPAN_MS = 1.0  # keeps the scatter of a steady delay from filling the plot
_LABELLED_JUMPS = 8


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
