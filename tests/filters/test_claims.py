"""What the papers claim of their filters, and what EG± adds to them."""

import functools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import fftconvolve

from aec import filters

CHECK_EVERY = 40


def sparse_path(taps=2048, active=96, decay=6):
    burst = np.random.default_rng(1).standard_normal(active) * np.exp(-decay * np.arange(active) / active)
    return np.pad(burst / np.linalg.norm(burst), (taps // 8, taps - taps // 8 - active))


def excite(path, length, snr_db=30, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(length)
    noise = rng.standard_normal(length) * np.linalg.norm(path) * 10 ** (-snr_db / 20)
    return np.float32(x), np.float32(fftconvolve(x, path)[:length] + noise)


def samples_to_converge(adaptive, path, x, y):
    """Run over all of x, and return when the misalignment first reached -20 dB."""
    for end in range(CHECK_EVERY, len(x) + 1, CHECK_EVERY):
        adaptive.process(x[end - CHECK_EVERY : end], y[end - CHECK_EVERY : end])
        if np.linalg.norm(adaptive.weights - path) < 0.1 * np.linalg.norm(path):
            adaptive.process(x[end:], y[end:])
            return end
    return np.inf


def converge_then_track(adaptive, path, steady=24_000):
    moved = np.roll(path, 50)
    (x, before), (_, after) = excite(path, steady + 24_000), excite(moved, steady + 24_000)
    first = samples_to_converge(adaptive, path, x[:steady], before[:steady])
    return first, samples_to_converge(adaptive, moved, x[steady:], after[steady:])


@functools.cache
def nlms_times(decay=6):
    return converge_then_track(filters.NLMS(2048), sparse_path(decay=decay))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_ipnlms_with_kappa_minus_one_is_nlms(dtype, tolerance):
    """Against the textbook's loop, since in float32 `NLMS` runs IPNLMS's own kernel."""
    x, y = (signal.astype(dtype) for signal in excite(sparse_path(256), 2000))
    h, errors = np.zeros(256), []
    for vector, wanted in zip(sliding_window_view(np.r_[np.zeros(255), x], 256)[:, ::-1], y, strict=True):
        errors.append(wanted - h @ vector)
        h += 0.5 * errors[-1] * vector / (vector @ vector + 256e-6)
    for adaptive in filters.IPNLMS(256, kappa=-1), filters.NLMS(256):
        np.testing.assert_allclose(adaptive.process(x, y), errors, rtol=0, atol=tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_eg_with_a_large_u_is_lms(dtype):
    x, y = (signal.astype(dtype) for signal in excite(sparse_path(256), 2000))
    eg, lms = filters.EG(256, step=256 * 0.002, u=1e5, normalized=False), filters.LMS(256, step=0.002)
    np.testing.assert_allclose(eg.process(x, y), lms.process(x, y), atol=1e-4)
    np.testing.assert_allclose(eg.weights, lms.weights, atol=1e-5)


@pytest.mark.parametrize("decay", [6, 2])
@pytest.mark.parametrize("name", ["IPNLMS", "PNLMS", "EG", "EG told the norm"])
def test_proportionate_filters_learn_and_track_a_sparse_path_faster(name, decay):
    path = sparse_path(decay=decay)
    adaptive = filters.EG(2048, u=abs(path).sum()) if name == "EG told the norm" else getattr(filters, name)(2048)
    converging, tracking = converge_then_track(adaptive, path)
    assert 3 * converging <= nlms_times(decay)[0] < np.inf
    assert 2 * tracking <= nlms_times(decay)[1] < np.inf


def test_inlms_wins_on_a_dense_path_and_loses_on_a_sparse_one():
    def time(kind, path):
        """A median, since on the dense path the times vary by half from seed to seed."""
        runs = (excite(path, 8000, snr_db=39, seed=seed) for seed in range(9))
        return np.median([samples_to_converge(kind(512, step=0.4), path, x, y) for x, y in runs])

    dense, single = np.ones(512), np.eye(512)[100]
    assert time(filters.INLMS, dense) < time(filters.NLMS, dense) < time(filters.NNGPNLMS, dense)
    assert time(filters.NNGPNLMS, single) < time(filters.NLMS, single) < time(filters.INLMS, single)


@pytest.mark.parametrize("gain", [1e-4, 1e-2, 100])
def test_eg_needs_no_knowledge_of_the_paths_norm(gain):
    path = gain * sparse_path()
    assert 3 * samples_to_converge(filters.EG(2048), path, *excite(path, 4000)) <= nlms_times()[0]


def test_eg_stays_proportionate_after_the_path_weakens():
    eg, loud = filters.EG(2048), 1000 * sparse_path()
    eg.process(*excite(loud, 4000))
    assert 2 * converge_then_track(eg, sparse_path(), steady=40_000)[1] <= nlms_times()[1]


@pytest.mark.slow
@pytest.mark.parametrize("norm_share", [None, 1.0, 0.95], ids=["self-sized", "u at the norm", "u under the norm"])
def test_eg_still_tracks_after_ten_steady_minutes(norm_share):
    path = sparse_path(128, active=12)
    eg = filters.EG(128, u=norm_share and norm_share * abs(path).sum())
    minute = excite(path, 60 * 16_000)
    for _ in range(10):
        eg.process(*minute)
    moved = np.roll(path, 50)
    assert samples_to_converge(eg, moved, *excite(moved, 4000, seed=1)) < 4000


def test_positive_eg_finds_a_positive_path_and_keeps_its_sum():
    path = abs(sparse_path(64, active=8))
    path /= path.sum()
    eg = filters.PositiveEG(64, step=0.1)
    assert samples_to_converge(eg, path, *excite(path, 4000)) < 4000
    assert eg.weights.min() > 0
    assert eg.weights.sum() == pytest.approx(1, abs=1e-5)
