import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aec.live.transport.ring import Ring

CAPACITY = 16


@given(st.lists(st.tuples(st.sampled_from(["write", "read", "discard"]), st.integers(0, CAPACITY + 2)), max_size=60))
def test_a_ring_behaves_like_a_bounded_list(steps):
    ring, model, counter = Ring(CAPACITY, 2), [], 1
    for action, count in steps:
        if action == "write":
            numbers = np.arange(counter, counter + count, dtype=np.float32)[:, None]
            counter += count
            fits = len(model) + count <= CAPACITY
            assert ring.write(numbers, -numbers) == fits
            model += list(numbers[:, 0]) * fits
        elif action == "discard":
            ring.discard(keep=count)
            model = model[max(0, len(model) - count) :]
        else:
            out = np.full((count, 2), np.nan, np.float32)
            taken, model = model[:count], model[count:]
            assert ring.read_into(out) == len(taken)
            assert list(out[:, 0]) == list(-out[:, 1]) == taken + [0] * (count - len(taken))
        assert ring.fill == len(model)
