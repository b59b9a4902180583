"""Simulated calls whose truth is known, for tests, training and benchmarks."""

from aec.simulate.call import draw_call, draw_stretches
from aec.simulate.material import Material, Recording
from aec.simulate.mixer import Call
from aec.simulate.options import PLAIN
from aec.simulate.troubles import TROUBLES

__all__ = ["PLAIN", "TROUBLES", "Call", "Material", "Recording", "draw_call", "draw_stretches"]
