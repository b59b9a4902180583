from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aec.kernels.integers import TILE, tile_product, tiled
from aec.kernels.jit import entry
from aec.kernels.memory import copy
from aec.kernels.pinning import pin, unpin


class State(NamedTuple):
    before: np.ndarray
    wanted: np.ndarray


@entry
def first_wanted(table, kind):
    return unpin(table, kind).wanted[0]


@entry
def copied(source, target):
    copy(source, target)


@entry
def multiplied(tile, codes, out):
    tile_product(tile, codes, out)


def test_one_class_pinned_in_two_layouts_is_read_in_each():
    for shape in [(2,), (2, 2, 2)]:
        state = State(np.zeros(shape), np.full(1, 7.0))
        assert first_wanted(*pin(state)) == 7


@given(have=st.integers(0, 9), need=st.integers(0, 9))
def test_copy_fills_the_target_or_refuses_a_short_source(have, need):
    source, target = np.arange(1.0, have + 1), np.zeros(need)
    if have < need:
        with pytest.raises(IndexError, match="too short"):
            copied(source, target)
        assert not target.any()
    else:
        copied(source, target)
        assert list(target) == list(source[:need])


@given(pairs=st.integers(0, 40), spare=st.integers(-1, 2), room=st.integers(-1, 1))
def test_tile_product_is_exact_or_refuses(pairs, spare, room):
    random = np.random.default_rng(pairs)
    weights = random.integers(-127, 128, (TILE, 2 * pairs + 2), np.int8)
    codes, out = random.integers(-2000, 2000, 2 * pairs + 2 + spare, np.int16), np.zeros(TILE + room, np.float32)
    if min(spare, room) < 0:
        with pytest.raises(IndexError, match="tile_product"):
            multiplied(tiled(weights)[0], codes, out)
    else:
        multiplied(tiled(weights)[0], codes, out)
        assert list(out[:TILE]) == list(weights.astype(int) @ codes[: weights.shape[1]])


@pytest.mark.parametrize("shape", [(TILE + 1, 4), (TILE, 3)])
def test_a_matrix_that_fills_no_whole_tiles_is_refused(shape):
    with pytest.raises(ValueError, match="a layer needs"):
        tiled(np.zeros(shape, np.int8))
