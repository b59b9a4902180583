"""Measurement of echo and of any canceller, on arrays and blocks."""

from aec.measure.delay import DelayTracker, measure_delay
from aec.measure.delay_track import DelayTrack, Jump
from aec.measure.echo_path import EchoPath
from aec.measure.erle import ErleMeter, measure_erle
from aec.measure.erle_report import Erle
from aec.measure.misalignment import KnownEcho, Misalignment, make_echo, measure_misalignment
from aec.measure.sweep import RoundTrip, measure_round_trip, sweep_signal
from aec.measure.voice import VoiceDamage

__all__ = [
    "DelayTrack",
    "DelayTracker",
    "EchoPath",
    "Erle",
    "ErleMeter",
    "Jump",
    "KnownEcho",
    "Misalignment",
    "RoundTrip",
    "VoiceDamage",
    "make_echo",
    "measure_delay",
    "measure_erle",
    "measure_misalignment",
    "measure_round_trip",
    "sweep_signal",
]
