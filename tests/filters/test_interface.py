"""What every filter promises, whatever its rule."""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aec import filters

KINDS = {name: getattr(filters, name) for name in filters.__all__ if name != "AdaptiveFilter"}
KINDS |= {"EG, u given": partial(filters.EG, u=2), "EG, literal": partial(filters.EG, u=2, normalized=False)}
every_filter = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])

NOISE = np.random.default_rng(0).uniform(-1, 1, 4000)
PATH = np.array([0, 0.5, 0, 0, 0.3, 0.2])
ECHO = np.convolve(NOISE, PATH)[: len(NOISE)]
HARD_SIGNALS = [
    0 * NOISE,
    np.ones(len(NOISE)),
    np.sin(0.3 * np.arange(len(NOISE))),
    np.sign(NOISE),
    1e-30 * NOISE,
    np.repeat(np.sign(NOISE[:8]).clip(0), 500) * NOISE,
]


@every_filter
@both_precisions
def test_finds_a_path_with_the_newest_sample_first(kind, dtype):
    adaptive = kind(len(PATH))
    errors = adaptive.process(NOISE.astype(dtype), ECHO.astype(dtype))
    assert errors.dtype == adaptive.weights.dtype == dtype
    np.testing.assert_allclose(adaptive.weights, PATH, atol=5e-3)


@every_filter
@both_precisions
@settings(max_examples=10)
@given(cuts=st.lists(st.integers(0, 500), max_size=8))
def test_cutting_the_input_into_blocks_changes_nothing(kind, dtype, cuts):
    x, y = NOISE[:500].astype(dtype), ECHO[:500].astype(dtype)
    whole, in_blocks = kind(100), kind(100)
    parts = [in_blocks.process(x[start:end], y[start:end]) for start, end in pairwise([0, *sorted(cuts), 500])]
    np.testing.assert_array_equal(np.concatenate(parts), whole.process(x, y))
    np.testing.assert_array_equal(in_blocks.weights, whole.weights)


@every_filter
def test_reset_starts_afresh(kind):
    adaptive = kind(16)
    first = adaptive.process(NOISE[:301], ECHO[:301])
    adaptive.reset()
    np.testing.assert_array_equal(adaptive.process(NOISE[:301], ECHO[:301]), first)


@every_filter
@both_precisions
def test_silence_dc_tones_and_clipping_stay_finite(kind, dtype):
    for x in HARD_SIGNALS:
        adaptive = kind(64)
        for y in HARD_SIGNALS:
            assert np.isfinite(adaptive.process(x.astype(dtype), y.astype(dtype))).all()
        assert np.isfinite(adaptive.weights).all()


@pytest.mark.parametrize("kind", [filters.NLMS, filters.IPNLMS, filters.PNLMS, filters.EG])
def test_recovers_from_hard_signals(kind):
    adaptive = kind(64)
    for x in HARD_SIGNALS:
        adaptive.process(np.float32(x), np.float32(np.sign(NOISE[::-1])))
    assert abs(adaptive.process(np.float32(NOISE), np.float32(ECHO))[-100:]).max() < 1e-2


@every_filter
def test_weights_are_a_copy(kind):
    adaptive = kind(len(PATH))
    adaptive.process(NOISE, ECHO)
    adaptive.weights[:] = 0
    assert adaptive.weights.any()


@pytest.mark.parametrize(("taps", "expected"), [(1, [0.5, 0, 0, 0.3, 0.2, 0]), (-2, [0, 0, 0, 0.5, 0, 0]), (9, 0)])
def test_shift_moves_the_weights_and_drops_those_that_leave(taps, expected):
    adaptive = filters.IPNLMS(len(PATH))
    adaptive.process(NOISE, ECHO)
    adaptive.shift(taps)
    np.testing.assert_allclose(adaptive.weights, expected, atol=1e-9)


def test_int16_is_read_as_full_scale_and_returned():
    x, y = (np.rint(signal * 30_000).astype(np.int16) for signal in (NOISE, ECHO))
    errors = filters.IPNLMS(8).process(x, y)
    assert errors.dtype == np.int16
    np.testing.assert_allclose(errors, 32768 * filters.IPNLMS(8).process(x / 32768, y / 32768), atol=1)


def test_precision_may_change_between_calls():
    adaptive = filters.IPNLMS(8)
    adaptive.process(np.float32(NOISE[:2000]), np.float32(ECHO[:2000]))
    assert abs(adaptive.process(list(NOISE[2000:]), ECHO[2000:])).max() < 1e-5


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *((filters.NLMS, "taps", value) for value in (0, -3, 2.5, "8", 10**9)),
        *((filters.PNLMS, "step", value) for value in (0, -0.1, 2, np.nan, None)),
        *((filters.IPNLMS, "kappa", value) for value in (-1.1, 1.1, np.nan)),
        *((kind, "delta", value) for kind in (filters.IPNLMS, filters.EG) for value in (0, -1, np.inf)),
        *((filters.PNLMSPlusPlus, "rules", value) for value in ([], ["eg"], "pnlms", None)),
        (filters.LMS, "step", 0),
        (filters.INLMS, "rho", 0),
        (filters.PNLMS, "delta_p", -1),
        (filters.EG, "u", 0),
        (filters.EG, "normalized", "no"),
        (filters.PositiveEG, "u", -1),
        (filters.PositiveEG, "u", None),
    ],
)
def test_a_bad_parameter_is_refused_by_name(kind, name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        kind(**{"taps": 8, name: value})


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([0.0, np.nan], [0.0, 0.0], "x holds NaN"),
        ([0.0, 0.0], [np.inf, 0.0], "y holds NaN or infinity"),
        ([0.0], [0.0, 0.0], "equally long"),
        (np.zeros((2, 2)), np.zeros(2), "x must be one-dimensional"),
        ([0.0], [1j], "y must be one-dimensional and real"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_filter_as_it_was(x, y, message):
    adaptive = filters.IPNLMS(8)
    adaptive.process(NOISE[:50], ECHO[:50])
    with pytest.raises(ValueError, match=message):
        adaptive.process(x, y)
    np.testing.assert_array_equal(adaptive.process(NOISE[50:], ECHO[50:]), filters.IPNLMS(8).process(NOISE, ECHO)[50:])


def test_divergence_is_an_error_that_names_the_step():
    adaptive = filters.LMS(64, step=1)
    with pytest.raises(ValueError, match=r"diverged.*step=1"):
        adaptive.process(NOISE, ECHO)
    assert not adaptive.weights.any()
