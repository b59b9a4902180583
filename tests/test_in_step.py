import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aec.canceller.in_step import InStep


class Late:
    """Subtracts far from mic, `latency` samples late."""

    def __init__(self, latency):
        self.latency, self._queue = latency, np.zeros((latency, 1), np.float32)

    def process(self, *, mic, far):
        out, self._queue = np.split(np.concatenate([self._queue, mic - far[:, :1]]), [len(mic)])
        return out


@given(latency=st.integers(0, 20), sizes=st.lists(st.integers(0, 30), max_size=6))
def test_every_frame_comes_out_once_beside_its_input(latency, sizes):
    signals = np.random.default_rng(0).standard_normal((sum(sizes), 3), np.float32)
    in_step = InStep(Late(latency), far_channels=2, mic_channels=1)
    blocks = [
        in_step.process(mic=part[:, :1], far=part[:, 1:]) for part in np.split(signals, np.cumsum(sizes, dtype=int))
    ]
    far, mic, out = map(np.concatenate, zip(*blocks, in_step.finish(), strict=True))
    np.testing.assert_array_equal(np.hstack([mic, far]), signals)
    np.testing.assert_array_equal(out, mic - far[:, :1])
