"""All that the linear stage tells the stages behind it about a block. They read nothing else."""

from typing import NamedTuple

from aec.canceller.front.dsp import Reals, Scalars, new_scalars, reals
from aec.canceller.front.framing import Framing
from aec.canceller.front.history import History


class Evidence(NamedTuple):
    error: Reals  # the mic less the echo estimate: the linear stage's output
    echo: Reals  # that estimate
    far: History  # as it is played, with no delay
    missed: Reals  # in each bin, twice the power of the echo that the filter expects to have left
    scalars: Scalars


def new_evidence(framing: Framing, far: History) -> Evidence:
    scalars = new_scalars(
        blocks=0,  # so far
        offset=0.0,  # the DC in `error`
        far_active=False,  # whether the far end's sound is due at the mic
        found=False,  # whether an echo has been found,
        lag=0.0,  # and how many samples late its strongest arrival is
        match_score=0.0,  # of the lag at which mic and far end match best; chance scores 1
        match_blocks=0,  # that lag
        match_sharpness=0.0,  # of the correlation's peak there
        match_streak=0,  # the polls running in which that lag has stood out
        tail_blocks=0,  # the filter's length
        merit=0.0,  # positive if it has lately made more blocks quieter than louder
        working=False,  # whether it has lately halved the mic's energy
        has_kept=False,  # whether it has ever done so for long
        misfit_blocks=0,  # since such a filter stopped fitting; zero while it fits
        locked=False,  # whether it has proved itself, and still does good
        mic_energy=0.0,  # smoothed, like what the steady and the nimble filter leave of it
        steady_energy=0.0,
        nimble_energy=0.0,
    )
    return Evidence(reals(framing.block), reals(framing.block), far, reals(framing.bins), scalars)
