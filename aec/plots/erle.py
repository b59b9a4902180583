"""ERLE over time and by octave."""

import itertools
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aec.measure import Erle
from aec.plots.style import BLUE, GREY, PALETTE, in_rows, label, new_figure, say_empty, time_unit

_DASHES = ("-", "--", "-.", ":")  # lines differ in more than colour


def plot_erle(erle: Erle) -> Figure:
    figure = new_figure(10, 4)
    over_time, by_octave = figure.subplots(1, 2, width_ratios=(5, 3), sharey=True)
    names = [f"{hz // 1000}k" if hz >= 1000 else str(hz) for hz in erle.octaves_db]
    bars = by_octave.bar(range(len(names)), list(erle.octaves_db.values()), tick_label=names, color=BLUE)
    by_octave.bar_label(bars, fmt="{:z.0f}")
    label(by_octave, title="Steady state, by octave band", x="Centre frequency (Hz)")
    draw_erle(over_time, erle, duration_s=erle.times_s.max(initial=0))
    return figure


def plot_comparison(results: Mapping[str, Erle]) -> Figure:
    """One line for each named result."""
    figure = new_figure(10, 4.5)
    axes = figure.subplots()
    unit_s, time_label = time_unit(max(erle.times_s.max(initial=0) for erle in results.values()))
    looks = zip(itertools.cycle(PALETTE), itertools.cycle(_DASHES), strict=False)
    for erle, (colour, dashes) in zip(results.values(), looks, strict=False):
        axes.plot(*_curve(erle, unit_s), color=colour, linestyle=dashes)
    label(axes, title="Echo removed while the far end talks alone", x=time_label, y="ERLE (dB)")
    axes.set_xlim(left=0)
    names = [name.replace("$", r"\$") for name in results]
    figure.legend(axes.lines, names, loc="outside right upper", frameon=False, handlelength=3)
    return figure


def draw_erle(axes: Axes, erle: Erle, *, duration_s: float) -> None:
    unit_s, time_label = time_unit(duration_s)
    label(axes, title="Echo removed while the far end talks alone", x=time_label, y="ERLE (dB)")
    if erle.erle_db is None or erle.steady_db is None:
        say_empty(axes, f"Not measured: {erle.reason}")
        return
    axes.plot(*_curve(erle, unit_s), color=BLUE)
    axes.axhline(0, color=GREY, linewidth=0.8)
    for name, value, dashes in ("steady state", erle.steady_db, "--"), ("overall", erle.erle_db, ":"):
        axes.axhline(value, color=GREY, linestyle=dashes, linewidth=1.2, label=f"{name} {value:z.1f} dB")
    axes.set_xlim(0, duration_s / unit_s)
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.2 * (high - low))  # room for the legend
    axes.legend(loc="upper right", fontsize="small", ncols=2, frameon=False)


def _curve(erle: Erle, unit_s: int) -> tuple[np.ndarray, np.ndarray]:
    medians = np.ma.median(np.ma.masked_invalid(in_rows(erle.curve_db)), axis=1)
    return in_rows(erle.times_s).mean(axis=1) / unit_s, np.ma.filled(medians, np.nan)
