import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aec.canceller.timeline import Timeline

STEPS = st.tuples(st.sampled_from(["write", "forget"]), st.integers(0, 150), st.integers(0, 50))


@given(st.lists(STEPS, max_size=20))
def test_it_reads_like_an_endless_array(steps):
    timeline, plain, end = Timeline(2), np.zeros((300, 2), np.float32), 0
    for number, (step, position, count) in enumerate(steps):
        if step == "write":
            frames = np.arange(2 * count, dtype=np.float32).reshape(-1, 2) + 100 * number + 1
            timeline.write(frames, position - 20)
            plain[position:], end = 0, position + count - 20
            plain[position : position + count] = frames
        else:
            timeline.forget(position - 20)
            plain[:position] = 0
        assert timeline.end == end
        assert np.array_equal(timeline.read(-20, 300), plain)
        assert np.array_equal(timeline.read(position - 20, count), plain[position : position + count])


def test_memory_follows_what_is_kept():
    timeline, second = Timeline(1), np.ones((1000, 1), np.float32)
    tracemalloc.start()
    for position in [*range(0, 500_000, 1000), 10**12]:
        timeline.forget(position - 3000)
        timeline.write(second, position)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25 * second.nbytes
