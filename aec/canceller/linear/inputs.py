"""The newest block's spectra: the mic, and the far end before its delay."""

from typing import NamedTuple

from aec.canceller.common.dsp import Reals, Spectra, reals, spectra
from aec.canceller.common.fft import Fft, fft
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import History, recent
from aec.kernels.jit import kernel
from aec.kernels.memory import copy


class Inputs(NamedTuple):
    window: Reals  # the mic's block, zero-padded in front
    mic: Spectra
    played: Spectra  # (channels, bins)


def new_inputs(framing: Framing) -> Inputs:
    return Inputs(reals(2 * framing.block), spectra(framing.bins), spectra(framing.channels, framing.bins))


@kernel
def transform(inputs: Inputs, plan: Fft, mic: Reals, far: History) -> None:
    copy(mic, inputs.window[len(mic) :])
    fft(plan, inputs.window, inputs.mic)
    for channel in range(len(inputs.played)):
        fft(plan, recent(far, channel, 2 * len(mic), 0), inputs.played[channel])
