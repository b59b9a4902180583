"""Measurement of echo and of any canceller, on arrays and blocks."""

from aec.measure.delay import DelayTracker, measure_delay
from aec.measure.delay_track import DelayTrack, Jump
from aec.measure.erle import ErleMeter
from aec.measure.erle_report import Erle

__all__ = ["DelayTrack", "DelayTracker", "Erle", "ErleMeter", "Jump", "measure_delay"]
