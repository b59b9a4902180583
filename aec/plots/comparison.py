"""Several runs on one sheet. They differ most while they converge, so their first seconds get the larger panel."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aec.measure import Erle, Misalignment
from aec.plots.erle import has_voice, label_voice, mark_left_out
from aec.plots.style import GREY, PALETTE, label, new_figure, say_empty, thinned, time_unit

_DASHES = ("-", "--", "-.", ":")  # lines differ in more than colour
_FIRST_S = 4.0
_DIVERGED_DB = 15  # a curve that rises further must not squash the others
_LEGEND_ROW_INCHES = 0.22


def plot_comparison(results: Mapping[str, Erle]) -> Figure:
    """ERLE and the local voice's level over time, one line for each named result."""
    figure, (first, whole, *below) = _new_sheet(len(results), any(map(has_voice, results.values())))
    longest = max(results.values(), key=lambda erle: len(erle.times_s))
    duration_s = longest.times_s.max(initial=0)
    unit_s, time_label = time_unit(duration_s)
    label(first, title="The first seconds of echo", x="Time (s)", y="ERLE (dB)")
    label(whole, title="Echo removed while the far end talks alone", x=time_label, y="ERLE (dB)")
    for axes in below:
        voices = [dataclasses.replace(erle, curve_db=erle.voice_curve_db) for erle in results.values()]
        _draw_curves(axes, voices, (0, duration_s), unit_s)
        label_voice(axes, longest, time_label)
    if longest.reason:
        say_empty(first, f"Not measured: {longest.reason}")
        _add_legend(figure, [line for axes in below for line in axes.lines], list(results) if below else [])
        return figure
    start_s = max(0, longest.times_s[np.isfinite(longest.curve_db).argmax()] - 0.1)
    for axes, span_s, unit in (
        (first, (start_s, min(duration_s, start_s + _FIRST_S)), 1),
        (whole, (0, duration_s), unit_s),
    ):
        _draw_curves(axes, results.values(), span_s, unit)
        marks = mark_left_out(axes, longest, span_s=span_s, unit_s=unit)
    names = [_with_time(name, erle.time_to_20_db_s, "20 dB") for name, erle in results.items()]
    _add_legend(figure, [*whole.lines, *marks], [*names, *(str(mark.get_label()) for mark in marks)])
    return figure


def plot_misalignment(results: Mapping[str, Misalignment]) -> Figure:
    """Misalignment over time, one line for each named result."""
    figure, (first, whole) = _new_sheet(len(results))
    example = next(iter(results.values()))
    moving = [curve.time_to(-0.5) for curve in results.values()]
    start_s, end_s = max(0, min(filter(None, moving), default=0) - 0.1), (*example.starts_s, example.times_s[-1])[1]
    _draw_curves(first, results.values(), (start_s, start_s + min(_FIRST_S, (end_s - start_s) / 2 + 0.1)), 1)
    label(first, title="The first seconds", x="Time (s)", y="Misalignment (dB)")
    draw_misalignment(whole, results.values(), title="Distance from the true path")
    for axes in first, whole:
        axes.set_ylim(top=min(axes.get_ylim()[1], _DIVERGED_DB))
    names = [_with_time(name, curve.time_to(-10), "-10 dB") for name, curve in results.items()]
    _add_legend(figure, whole.lines[: len(results)], names)
    return figure


def draw_misalignment(axes: Axes, curves: Iterable[Misalignment], *, title: str, looks: Iterable[int] = ()) -> None:
    """`looks` numbers each curve's colour and dashes, for one that must keep them from picture to picture."""
    example, *_ = curves = list(curves)
    unit_s, time_label = time_unit(example.times_s[-1])
    _draw_curves(axes, curves, (0, example.times_s[-1]), unit_s, looks)
    for start_s in example.starts_s[1:]:
        axes.axvline(start_s / unit_s, color=GREY, linewidth=0.8)
        axes.text(start_s / unit_s, 0.03, " the path moves", color=GREY, transform=axes.get_xaxis_transform())
    label(axes, title=title, x=time_label, y="Misalignment (dB)")


def _new_sheet(runs: int, with_voice: bool = False) -> tuple[Figure, list[Axes]]:
    heights = [3, 2, 2][: 2 + with_voice]
    figure = new_figure(11, max(1.4 * sum(heights), _LEGEND_ROW_INCHES * (runs + 4)))
    return figure, list(figure.subplots(len(heights), height_ratios=heights))


def _draw_curves(
    axes: Axes,
    curves: Iterable[Erle | Misalignment],
    span_s: tuple[float, float],
    unit_s: int,
    looks: Iterable[int] = (),
) -> None:
    for curve, look in zip(curves, list(looks) or itertools.count(), strict=False):
        shown = (span_s[0] <= curve.times_s) & (curve.times_s <= span_s[1])
        times_s, values = thinned(curve.times_s[shown], curve.curve_db[shown])
        axes.plot(times_s / unit_s, values, color=PALETTE[look % len(PALETTE)], linestyle=_DASHES[look % len(_DASHES)])
    axes.set_xlim(span_s[0] / unit_s, span_s[1] / unit_s)


def _with_time(name: str, seconds: float | None, level: str) -> str:
    return f"{name}: {level} not reached" if seconds is None else f"{name}: {level} in {seconds:.2f} s"


def _add_legend(figure: Figure, handles: list[Any], names: list[str]) -> None:
    texts = [name.replace("$", r"\$") for name in names]
    figure.legend(handles, texts, loc="outside right upper", frameon=False, handlelength=3, fontsize="small")
