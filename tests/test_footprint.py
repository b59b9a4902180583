import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aec
from aec.errors import InputError
from aec.footprint import channel_bytes
from aec.hindsight.whole import runner_for
from tests.files.pairs import run_aec, saved


def traced(job):
    """The result, and the most bytes that it took."""
    tracemalloc.start()
    try:
        return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@settings(max_examples=12)
@given(rate=st.integers(48_000, 192_000), far_channels=st.integers(1, 8), tail_ms=st.integers(256, 2_000))
def test_the_estimate_is_near_the_real_state(rate, far_channels, tail_ms):
    aec.EchoCanceller()
    canceller, size = traced(lambda: aec.EchoCanceller(rate, far_channels=far_channels, tail_ms=tail_ms))
    assert channel_bytes(canceller.settings) == pytest.approx(size, rel=0.25)


def test_a_stream_that_needs_gigabytes_is_refused_without_taking_them():
    canceller = aec.EchoCanceller(192_000, far_channels=8, tail_ms=2_000)

    def refused():
        with pytest.raises(InputError, match=r"GB of memory and the limit is 2 GB.*tail_ms"):
            canceller.process(mic=np.zeros((10, 32)), far=np.zeros((10, 8)))

    assert traced(refused)[1] < 1e6
    assert canceller.process(mic=np.zeros((10, 2)), far=np.zeros((10, 8))).shape == (10, 2)


@pytest.mark.parametrize("command", ["cancel", "compare"])
def test_files_that_need_gigabytes_are_refused_and_nothing_is_written(tmp_path, command):
    far, mic = (saved(tmp_path / f"{count}.wav", np.zeros((100, count)), 192_000) for count in (8, 32))
    run = run_aec(command, "--far", far, "--mic", mic, "-o", tmp_path / "out.wav", "--tail-ms", 2_000)
    assert run.exit_code == 2 and "limit is 2 GB: use fewer channels, or a shorter --tail-ms" in run.stderr
    assert sorted(tmp_path.iterdir()) == [mic, far]


def test_the_sound_that_is_kept_to_be_heard_again_counts_too():
    with pytest.raises(InputError, match="causal=True"):
        runner_for(aec.EchoCanceller(192_000), mic_channels=32, frames=60 * 192_000, causal=False)
