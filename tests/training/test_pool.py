"""The ring of examples, filled with calls whose steps are numbered."""

import importlib.util
import itertools

import numpy as np
import pytest

from tests.systems import require

require(importlib.util.find_spec("torch"), "the train extra")

from training.examples import CHUNK, Examples  # noqa: E402
from training.pool import Pool  # noqa: E402


class Numbered(Examples):
    def _calls(self, number):
        steps = np.arange((2 + number % 3) * CHUNK + 5, dtype=np.int16)
        return [{"step": steps, "call": np.full((len(steps), 3), number, np.float32)}]


def filled(folder, count, chunks, workers=0):
    examples = Numbered("echo", folder, "training", 0)
    pool = Pool(examples, (chunks + 0.5) * np.prod(examples.chunk_shape) / 1e9, "cpu")
    pool.order(count, workers)
    pool.fill(count)
    return pool


def starts(pool, draw):
    arrays = pool.arrays(draw.places)
    return list(zip(arrays["call"][0, :, 0].tolist(), arrays["step"][0].tolist(), strict=True))


@pytest.mark.parametrize("workers", [0, 2])
def test_a_full_pool_holds_each_of_the_latest_chunks_once(tmp_path, workers):
    pool = filled(tmp_path, 60, 100, workers)
    every = [(call, chunk * CHUNK) for call in range(60) for chunk in range(2 + call % 3)]
    assert sorted(start for draw in pool.in_order(10) for start in starts(pool, draw)) == every[-100:]


def test_a_stream_follows_a_call_to_its_end_and_then_begins_another(tmp_path):
    pool = filled(tmp_path, 12, 100)
    for before, after in itertools.pairwise(itertools.islice(pool.at_random(8, np.random.default_rng(0)), 50)):
        for (call, step), following, carries in zip(
            starts(pool, before), starts(pool, after), after.carries, strict=True
        ):
            if step == (1 + call % 3) * CHUNK:
                assert following[1] == 0
            else:
                assert following == (call, step + CHUNK) and carries
