"""Pictures of the measurements. Each function returns a matplotlib `Figure`, and needs no display."""

from aec.plots.delay import plot_delay, plot_round_trip
from aec.plots.erle import plot_comparison, plot_erle
from aec.plots.sheet import CancelSheet

__all__ = ["CancelSheet", "plot_comparison", "plot_delay", "plot_erle", "plot_round_trip"]
