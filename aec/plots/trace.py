"""The canceller's inner signals over time, one above the other."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from aec.plots.style import BLUE, label, new_figure

_RANGE_OF_A_LOG_SCALE = 1e4  # values that span more, as powers do, are drawn in decibels


def plot_trace(signals: Mapping[str, np.ndarray], block_s: float) -> Figure:
    """A number is drawn as a curve, and an array as an image of its magnitudes."""
    figure = new_figure(11, 0.6 + 1.4 * len(signals))
    column = figure.subplots(len(signals), sharex=True, squeeze=False)[:, 0]
    for axes, (name, values) in zip(column, signals.items(), strict=True):
        shown, unit = _scaled(np.abs(values) if values.ndim > 1 else values.astype(float))
        label(axes, title=name + unit)
        if values.ndim == 1:
            axes.plot(block_s * np.arange(1, len(values) + 1), shown, color=BLUE, linewidth=1)
        else:
            rows = shown.reshape(len(shown), -1).T
            extent = (0, block_s * len(values), 0, len(rows))
            figure.colorbar(axes.imshow(rows, origin="lower", aspect="auto", extent=extent, cmap="magma"), pad=0.01)
            axes.grid(False)
    column[-1].set_xlabel("Time (s)")
    return figure


def _scaled(values: np.ndarray) -> tuple[np.ndarray, str]:
    positive = values[values > 0]
    if values.min() < 0 or not positive.size or positive.max() < _RANGE_OF_A_LOG_SCALE * np.percentile(positive, 25):
        return values, ""
    return 10 * np.log10(np.maximum(values, 1e-9 * positive.max())), " (10 log₁₀)"
