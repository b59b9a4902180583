import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from aec.canceller.pairing import Pairing

counts = st.integers(0, 20)
steps = st.tuples(st.sampled_from(["put", "put at", "take", "skip", "clear"]), counts, st.integers(-25, 25))


@settings(derandomize=True, deadline=None)
@given(st.lists(steps, max_size=30))
def test_each_frame_of_the_microphone_meets_what_was_laid_down_for_it(script):
    pairing, timeline, now, free = Pairing(1), {}, 0, 0
    for number, (action, count, lead) in enumerate(script):
        free = max(free, now)
        if action.startswith("put"):
            far, start = 100 * number + 1 + np.arange(count, dtype=np.float32), free if action == "put" else now + lead
            pairing.put(far[:, None], at=None if action == "put" else start)
            timeline |= {start + index: value for index, value in enumerate(far) if start + index >= free}
            free = max([free, *(frame + 1 for frame in timeline)])
        elif action == "clear":
            pairing.clear()
            timeline, free = {}, now
        elif action == "skip":
            pairing.skip(count)
            now += count
        else:
            assert list(pairing.take(count)[:, 0]) == [timeline.get(now + index, 0) for index in range(count)]
            now += count
        assert (pairing.position, pairing.queued) == (now, max(0, free - now))
