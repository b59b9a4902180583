"""Simulated calls whose truth is known, for tests, training and benchmarks."""

from aec.simulate.call import Call, draw_call
from aec.simulate.material import Material, Recording
from aec.simulate.troubles import TROUBLES

__all__ = ["TROUBLES", "Call", "Material", "Recording", "draw_call"]
