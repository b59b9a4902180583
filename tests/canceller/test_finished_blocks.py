"""Taking each block as soon as it is finished, as `aec call` does to save delay."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import aec
from aec.canceller.buffers import finished_span
from aec.canceller.canceller import native, run_out
from aec.kernels.jit import entry
from aec.kernels.pinning import unpin
from tests.signals import noise

BLOCK = 128


@entry
def _finished_span(table, kind, out, start, end):
    return finished_span(unpin(table, kind).buffers, out, start, end)


def taken_early(canceller, mic, cuts):
    out, parts = np.zeros((len(mic) + BLOCK, 1), np.float32), []
    for start, end in zip([0, *cuts], [*cuts, len(mic)], strict=True):
        out[start:end, 0] = canceller.process(mic=mic[start:end], far=0 * mic[start:end])
        parts.append(out[slice(*_finished_span(*native(canceller)[:2], out, start, end)), 0].copy())
    return np.concatenate(parts)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 4000), max_size=20))
def test_they_are_the_usual_output_a_block_sooner_however_the_input_is_cut(cuts):
    mic = noise(0.256)
    usual = aec.EchoCanceller().process(mic=np.pad(mic, (0, BLOCK)), far=np.zeros(len(mic) + BLOCK, np.float32))
    np.testing.assert_array_equal(taken_early(aec.EchoCanceller(), mic, sorted(cuts)), usual[BLOCK:])


def test_after_running_out_nothing_is_held_and_a_whole_block_gives_a_block():
    canceller = aec.EchoCanceller()
    taken_early(canceller, noise(0.101), [])
    run_out(canceller)
    assert len(taken_early(canceller, np.zeros(BLOCK - 1, np.float32), [])) == 0
    assert len(rest := taken_early(canceller, np.zeros(1, np.float32), [])) == BLOCK
    assert np.abs(rest).max() < 1e-3
