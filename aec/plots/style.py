"""The look that all plots share."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct in the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK = PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#000000",
)
GREY = "#666666"
POINTS = 1_200  # about a plot's width in pixels; longer series are thinned to this
_MINUTES_FROM_S = 600


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def label(axes: Axes, *, title: str = "", x: str = "", y: str = "") -> None:
    axes.set_title(title, loc="left", fontsize="medium")
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)


def say_empty(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color=GREY, wrap=True)
    axes.set_yticks([])


def time_unit(duration_s: float) -> tuple[int, str]:
    """The seconds in one unit of a time axis, and that axis's label."""
    return (60, "Time (min)") if duration_s >= _MINUTES_FROM_S else (1, "Time (s)")


def in_rows(values: np.ndarray) -> np.ndarray:
    """At most `POINTS` rows of neighbouring values; the last value fills up the last row."""
    width = max(1, -(-len(values) // POINTS))
    return np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)


def thinned(times_s: np.ndarray, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At most `POINTS` medians. One is NaN only where all of its values are."""
    medians = np.ma.median(np.ma.masked_invalid(in_rows(curve)), axis=1)
    return in_rows(times_s).mean(axis=1), np.ma.filled(medians, np.nan)
