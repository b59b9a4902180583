"""ERLE over time and by octave, and the local voice's level."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from aec.measure import Erle
from aec.plots.style import BLUE, GREY, ORANGE, VERMILION, in_rows, label, new_figure, say_empty, thinned, time_unit

_DOUBLE_TALK: dict[str, Any] = {
    "label": "left out: double talk or local voice",
    "facecolor": to_rgba(ORANGE, 0.2),
    "edgecolor": to_rgba(ORANGE, 0.6),
    "hatch": "//",
}
_SILENCE: dict[str, Any] = {"label": "left out: silence", "facecolor": to_rgba(GREY, 0.15)}
_LEAST_VOICE_RANGE_DB = -12  # a voice that is whole must look it


def plot_erle(erle: Erle) -> Figure:
    rows = 1 + has_voice(erle)
    figure = new_figure(10, 1 + 3 * rows)
    (over_time, by_octave), *below = figure.subplots(rows, 2, width_ratios=(5, 3), sharey="row", squeeze=False)
    names = [f"{hz // 1000}k" if hz >= 1000 else str(hz) for hz in erle.octaves_db]
    bars = by_octave.bar(range(len(names)), list(erle.octaves_db.values()), tick_label=names, color=BLUE)
    by_octave.bar_label(bars, fmt="{:z.0f}")
    label(by_octave, title="Steady state, by octave band", x="Centre frequency (Hz)")
    draw_erle(over_time, erle, duration_s=erle.times_s.max(initial=0))
    for voice, by_talk in below:
        _draw_voice(voice, by_talk, erle)
    return figure


def has_voice(erle: Erle) -> bool:
    return bool(np.isfinite(erle.voice_curve_db).any())


def label_voice(axes: Axes, erle: Erle, time_label: str) -> None:
    label(axes, title=f"The local voice{'' if erle.voice else ', estimated'}", x=time_label, y="Level (dB)")
    axes.set_ylim(min(axes.get_ylim()[0], _LEAST_VOICE_RANGE_DB), max(axes.get_ylim()[1], 2))


def _draw_voice(over_time: Axes, by_talk: Axes, erle: Erle) -> None:
    unit_s, time_label = time_unit(erle.times_s[-1])
    times_s, curve_db = thinned(erle.times_s, erle.voice_curve_db)
    over_time.plot(times_s / unit_s, curve_db, color=VERMILION)
    over_time.set_xlim(0, erle.times_s[-1] / unit_s)
    levels = {"double talk": erle.double_talk_level_db, "local talk": erle.local_talk_level_db}
    known = {f"{name}\n{level:z.1f} dB": level for name, level in levels.items() if level is not None}
    by_talk.bar(list(known), list(known.values()), 0.5, color=VERMILION)
    label(by_talk, title="Over the echo, and alone")
    label_voice(over_time, erle, time_label)


def draw_erle(axes: Axes, erle: Erle, *, duration_s: float) -> None:
    unit_s, time_label = time_unit(duration_s)
    label(axes, title="Echo removed while the far end talks alone", x=time_label, y="ERLE (dB)")
    if erle.erle_db is None or erle.steady_db is None:
        say_empty(axes, f"Not measured: {erle.reason}")
        return
    times_s, curve_db = thinned(erle.times_s, erle.curve_db)
    axes.plot(times_s / unit_s, curve_db, color=BLUE)
    axes.axhline(0, color=GREY, linewidth=0.8)
    for name, value, dashes in ("steady state", erle.steady_db, "--"), ("overall", erle.erle_db, ":"):
        axes.axhline(value, color=GREY, linestyle=dashes, linewidth=1.2, label=f"{name} {value:z.1f} dB")
    mark_left_out(axes, erle, span_s=(0, duration_s), unit_s=unit_s)
    axes.set_xlim(0, duration_s / unit_s)
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.3 * (high - low))  # room for the legend
    axes.legend(loc="upper right", fontsize="small", ncols=2, framealpha=1, edgecolor="none")


def mark_left_out(axes: Axes, erle: Erle, *, span_s: tuple[float, float], unit_s: int) -> list[Artist]:
    """Shade each gap in the curve by its reason, and return the shades for a legend."""
    shown = (span_s[0] <= erle.times_s) & (erle.times_s <= span_s[1])
    times_s, curve_db = thinned(erle.times_s[shown], erle.curve_db[shown])
    half_s = (times_s[-1] - times_s[0]) / max(1, len(times_s) - 1) / 2
    edges = np.append(times_s - half_s, times_s[-1] + half_s) / unit_s
    gaps, talk = np.isnan(curve_db), in_rows(erle.double_talk[shown]).mean(axis=1) >= 0.5
    marks: list[Artist] = []
    for flags, look in (gaps & talk, _DOUBLE_TALK), (gaps & ~talk, _SILENCE):
        if len(runs := edges[np.diff(flags, prepend=False, append=False)].reshape(-1, 2)):
            spans = [(start, stop - start) for start, stop in runs]
            marks.append(axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), linewidth=0, **look))
    return marks
