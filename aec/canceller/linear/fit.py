"""Judges whether the steady filter fits the room, and keeps the last one that did."""

from typing import NamedTuple

from aec.canceller.front.dsp import TINY, Scalars, Spectra, new_scalars, spectra
from aec.canceller.front.framing import Framing
from aec.canceller.front.units import blocks_in
from aec.canceller.linear.model import Model
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

KEEP_BLOCKS = blocks_in(0.256)  # how often a filter that works is kept
WORKING = 0.5  # a filter works if it leaves less than this share of the mic's energy
HARMFUL = 1.15  # and has stopped fitting if it leaves more than this,
SLIPPING = 0.3  # or more than this while the nimble filter does better: that is not double talk


class Fit(NamedTuple):
    kept: Spectra  # the last weights that worked
    scalars: Scalars


def new_fit(framing: Framing) -> Fit:
    scalars = new_scalars(
        mic_sum=0.0,
        error_sum=0.0,
        left=1.0,  # the share of the mic's energy that the filter has lately left
        working=False,
        has_kept=False,
        misfit_blocks=0,  # since the kept filter stopped fitting; zero while it fits
    )
    return Fit(spectra(framing.channels * framing.partitions, framing.bins), scalars)


@kernel
def assess(fit: Fit, model: Model, echo_found: bool) -> bool:
    """Take in the block that `model` has just seen, and say whether its steady filter was kept."""
    own, energies = fit.scalars, model.scalars
    most_left = (SLIPPING if energies.overtaken else HARMFUL) * energies.mic
    if own.misfit_blocks or (own.has_kept and energies.steady > most_left):
        own.misfit_blocks += 1
    own.mic_sum += energies.mic_energy
    own.error_sum += model.steady.scalars.error_energy
    if energies.blocks % KEEP_BLOCKS:
        return False
    own.left = (own.error_sum + TINY) / (own.mic_sum + TINY)
    was_working, own.working = own.working, own.left < WORKING
    own.mic_sum = own.error_sum = 0.0
    if not (echo_found and own.working and was_working) or 0 < own.misfit_blocks < 2 * KEEP_BLOCKS:
        return False
    copy(model.steady.weights, fit.kept)
    own.has_kept, own.misfit_blocks = True, 0
    return True
