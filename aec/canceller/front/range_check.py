"""The test of `aec.samples.require_valid`, fast enough for every block of a stream."""

from aec.canceller.front.dsp import Reals
from aec.kernels.jit import entry, kernel
from aec.settings import LARGEST_SAMPLE


@entry
def both_in_range(first: Reals, second: Reals) -> bool:
    return _in_range(first) and _in_range(second)


@kernel
def _in_range(frames: Reals) -> bool:
    good = True
    for sample in frames.flat:
        good &= bool(abs(sample) <= LARGEST_SAMPLE)
    return good
