"""The newest block's spectra, from one FFT: the mic, and the far end with and without its delay."""

from typing import NamedTuple

from aec.canceller.common.dsp import FFT_LANES, Reals, Spectra, fft, reals, spectra
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import History, recent
from aec.kernels.jit import kernel
from aec.kernels.memory import copy


class Inputs(NamedTuple):
    windows: Reals  # of two blocks: the mic's, then the delayed channels', then the played channels'
    spectra: Spectra  # the next three are its rows
    mic: Spectra  # zero-padded in front
    delayed: Spectra
    played: Spectra


def new_inputs(framing: Framing) -> Inputs:
    channels = framing.channels
    rows = spectra(max(FFT_LANES, 1 + 2 * channels), framing.bins)
    delayed, played = rows[1 : 1 + channels], rows[1 + channels : 1 + 2 * channels]
    return Inputs(reals(len(rows), 2 * framing.block), rows, rows[0], delayed, played)


@kernel
def transform(inputs: Inputs, mic: Reals, delayed: Reals, far: History) -> None:
    copy(mic, inputs.windows[0][len(mic) :])
    for channel in range(len(delayed)):
        copy(delayed[channel], inputs.windows[1 + channel])
        copy(recent(far, channel, 2 * len(mic), 0), inputs.windows[1 + len(delayed) + channel])
    fft(inputs.windows, inputs.spectra)
