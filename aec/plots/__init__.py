"""Pictures of the measurements. Each function returns a matplotlib `Figure`, and needs no display."""

from aec.plots.comparison import plot_comparison, plot_misalignment
from aec.plots.delay import plot_delay
from aec.plots.erle import plot_erle
from aec.plots.room import plot_round_trip
from aec.plots.sheet import CancelSheet
from aec.plots.trace import plot_trace

__all__ = [
    "CancelSheet",
    "plot_comparison",
    "plot_delay",
    "plot_erle",
    "plot_misalignment",
    "plot_round_trip",
    "plot_trace",
]
