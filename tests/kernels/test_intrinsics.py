from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aec.kernels.integers import LANES, integer_dot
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
def dotted(weights, codes):
    return integer_dot(weights, codes)


def test_one_class_pinned_in_two_layouts_is_read_in_each():
    for shape in [(2,), (2, 2, 2)]:
        state = State(np.zeros(shape), np.full(1, 7.0))
        assert first_wanted(*pin(state)) == 7


@settings(derandomize=True, deadline=None)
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


@settings(derandomize=True, deadline=None)
@given(size=st.integers(0, 4).map(lambda n: n * LANES), tail=st.sampled_from([0, 0, 1, 15]), spare=st.integers(-1, 2))
def test_integer_dot_is_exact_or_refuses(size, tail, spare):
    random = np.random.default_rng(size)
    weights = random.integers(-127, 128, size + tail, np.int8)
    codes = random.integers(-2000, 2000, max(0, size + tail + spare), np.int16)
    if tail or len(codes) < len(weights):
        with pytest.raises(IndexError, match="integer_dot"):
            dotted(weights, codes)
    else:
        assert dotted(weights, codes) == weights.astype(int) @ codes[:size]
