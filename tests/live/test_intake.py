"""When a loudspeaker's blocks may be put in phase with the microphone's."""

import numpy as np
import pytest

from aec.live.call.intake import ends_with_cycle
from aec.live.call.loopback import BLOCK_S

RATE = 48_000


@pytest.mark.parametrize("cycle", [64, 128, 256, 512, 1024])
def test_only_a_block_that_ends_with_one_of_the_servers_cycles_sets_the_phase(cycle):
    rng, block = np.random.default_rng(0), round(BLOCK_S * RATE)
    kept, last_s, verdicts = 0, 0.0, []
    for number in range(1, 100):
        blocks, kept = divmod(kept + cycle, block)
        now_s = number * cycle / RATE + rng.uniform(0, 0.001)
        verdicts.append(ends_with_cycle.py_func(blocks * block / RATE, now_s - last_s))
        assert verdicts[-1] == (kept == 0)
        last_s = now_s if blocks else last_s
    assert any(verdicts)
