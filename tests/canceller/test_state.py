"""The canceller's state: it can be traced, saved and restored whole, and never grows."""

import copy
import pickle

import numpy as np
import pytest

import aec
from aec.canceller.common.nest import restored, signals
from aec.canceller.trace import trace
from aec.plots import plot_trace
from tests.canceller.scenes import RATE, heard, spoken

FAR = spoken("far", 12)
MIC = heard(FAR, delay_ms=120)


def test_a_trace_shows_each_block_of_the_real_canceller():
    traced = trace(mic=MIC, far=FAR, sample_rate=RATE, names=["buffers.out_block", "state.lag"])
    out, block = aec.EchoCanceller().process(mic=MIC, far=FAR), round(traced.block_s * RATE)
    assert np.array_equal(traced.signals["buffers.out_block"].ravel()[:-block], out[block:])
    assert traced.signals["state.lag"][-1] == pytest.approx(0.122 * RATE, abs=2)


def test_every_signal_can_be_traced_and_drawn():
    names = [name for name, signal in signals(aec.EchoCanceller()._channels[0].pipeline) if signal.size < 300]
    traced = trace(mic=MIC[:RATE], far=FAR[:RATE], sample_rate=RATE, names=names)
    kinds = {(signal.ndim, signal.dtype): name for name, signal in traced.signals.items()}
    figure = plot_trace({name: traced.signals[name] for name in kinds.values()}, traced.block_s)
    assert len(names) > 200 and len(figure.axes) >= len(kinds) > 5


def test_a_misspelt_signal_is_named_with_the_right_one():
    with pytest.raises(aec.InputError, match=r"state\.reduction"):
        trace(mic=MIC, far=FAR, sample_rate=RATE, names=["state.reducton"])


def test_a_restored_canceller_has_forgotten_all_that_came_between():
    plain, disturbed = aec.EchoCanceller(denoise=True, agc=True), aec.EchoCanceller(denoise=True, agc=True)
    first, rest = slice(3 * RATE + 7), slice(3 * RATE + 7, None)
    for canceller in plain, disturbed:
        canceller.process(mic=MIC[first], far=FAR[first])
    with restored(disturbed._channels[0].pipeline):
        disturbed.process(mic=heard(FAR, seed=2, delay_ms=700) + spoken("near", 12), far=FAR)
    assert np.array_equal(*(each.process(mic=MIC[rest], far=FAR[rest]) for each in (plain, disturbed)))


def test_a_filter_grows_within_the_memory_that_it_had_from_the_start():
    canceller = aec.EchoCanceller(suppress=False)
    pipeline = canceller._channels[0].pipeline
    partitions = pipeline.state.partitions
    canceller.process(mic=MIC + 0.5 * heard(FAR, seed=1, delay_ms=450), far=FAR)
    assert canceller._channels[0].pipeline is pipeline and pipeline.state.partitions > partitions


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_canceller_cannot_be_copied(duplicate):
    with pytest.raises(TypeError, match="cannot be copied"):
        duplicate(aec.EchoCanceller())
