"""Each filter against a plain transcription of its paper's equations."""

from itertools import cycle

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from aec import filters
from aec.filters.fused import CHUNK

TAPS = 37
DELTA = 1e-3


def signals(seed=0, taps=TAPS, length=600):
    rng = np.random.default_rng(seed)
    path = 0.3 * rng.standard_normal(taps) * (rng.random(taps) < 0.3)
    x = rng.standard_normal(length)
    return x, np.convolve(x, path)[:length] + 0.01 * rng.standard_normal(length)


def input_vectors(x, taps):
    padded = np.r_[np.zeros(taps - 1), x]
    return [padded[n : n + taps][::-1] for n in range(len(x))]


def even_gain(h):
    return np.full(len(h), 1 / len(h))


def ipnlms_gain(kappa):
    return lambda h: (1 - kappa) / (2 * len(h)) + (1 + kappa) * abs(h) / (2 * abs(h).sum() + 1e-9)


def pnlms_gain(rho=5 / TAPS, delta_p=0.01):
    def gain(h):
        gamma = np.maximum(rho * max(delta_p, abs(h).max()), abs(h))
        return gamma / gamma.sum()

    return gain


def natural_gain(power, rho=0.01, delta_p=5 / TAPS):
    def gain(h):
        g = (abs(h) + rho * (np.linalg.norm(h) + delta_p)) ** power
        return g / g.sum()

    return gain


def gradient(step, *gains, normalized=True, taps=TAPS):
    def run(x, y):
        h, errors = np.zeros(taps), []
        for vector, wanted, gain in zip(input_vectors(x, taps), y, cycle(gains)):
            errors.append(wanted - h @ vector)
            g = gain(h)
            h = h + step * g * vector * errors[-1] / (vector @ (g * vector) + DELTA if normalized else 1)
        return errors, h

    return run


def eg(step, u, normalized=False):
    def run(x, y):
        plus = minus = np.full(TAPS, u / (2 * TAPS))
        errors = []
        for vector, wanted in zip(input_vectors(x, TAPS), y, strict=True):
            errors.append(wanted - (plus - minus) @ vector)
            mu = step / ((plus + minus) / u @ vector**2 + DELTA) if normalized else step
            exponent = mu / u * vector * errors[-1]
            r = np.exp(exponent.clip(-1, 1) if normalized else exponent)
            total = np.sum(plus * r + minus / r)
            plus, minus = u * plus * r / total, u * minus / r / total
        return errors, plus - minus

    return run


def self_sized_eg(x, y):
    h, balance, errors = np.zeros(TAPS), 1e-6 / (4 * TAPS), []
    for vector, wanted in zip(input_vectors(x, TAPS), y, strict=True):
        mass = np.hypot(h, balance)
        plus, minus, u = (mass + h) / 2, (mass - h) / 2, mass.sum()
        errors.append(wanted - h @ vector)
        r = np.exp(np.clip(0.5 / (mass / u @ vector**2 + DELTA) / u * vector * errors[-1], -1, 1))
        h, balance = plus * r - minus / r, max(abs(h).sum(), 1e-6) / (4 * TAPS)
    return errors, h


def positive_eg(x, y):
    h, errors = np.full(TAPS, 1 / TAPS), []
    for vector, wanted in zip(input_vectors(x, TAPS), y, strict=True):
        errors.append(wanted - h @ vector)
        h = h * np.exp(0.05 * vector * errors[-1])
        h /= h.sum()
    return errors, h


CASES = {
    "LMS": (filters.LMS(TAPS, 0.01), gradient(0.01, np.ones_like, normalized=False)),
    "NLMS": (filters.NLMS(TAPS, 0.7, DELTA), gradient(0.7, even_gain)),
    "IPNLMS": (filters.IPNLMS(TAPS, 0.5, -0.5, DELTA), gradient(0.5, ipnlms_gain(-0.5))),
    "PNLMS": (filters.PNLMS(TAPS, delta=DELTA), gradient(0.5, pnlms_gain())),
    "PNLMS, own floor": (filters.PNLMS(TAPS, 0.3, 0.02, 0.1, DELTA), gradient(0.3, pnlms_gain(0.02, 0.1))),
    "NNG-PNLMS": (filters.NNGPNLMS(TAPS, delta=DELTA), gradient(0.5, natural_gain(1))),
    "NNG-PNLMS squared": (filters.NNGPNLMS2(TAPS, 0.2, 0.1, delta=DELTA), gradient(0.2, natural_gain(2, rho=0.1))),
    "INLMS": (filters.INLMS(TAPS, rho=0.1, delta=DELTA), gradient(0.5, natural_gain(-1, rho=0.1))),
    "PNLMS++": (filters.PNLMSPlusPlus(TAPS, delta=DELTA), gradient(0.5, pnlms_gain(), even_gain)),
    "PNLMS++ of three": (
        filters.PNLMSPlusPlus(TAPS, 0.4, ["nng-pnlms", "inlms", "ipnlms"], DELTA, kappa=0.5),
        gradient(0.4, natural_gain(1), natural_gain(-1), ipnlms_gain(0.5)),
    ),
    "plain natural gradient": (
        filters.NNGPNLMS(TAPS, 0.1, normalized=False),
        gradient(0.1, natural_gain(1), normalized=False),
    ),
    "plain IPNLMS": (filters.IPNLMS(TAPS, 0.1, normalized=False), gradient(0.1, ipnlms_gain(0), normalized=False)),
    "EG±": (filters.EG(TAPS, 0.2, 6, normalized=False), eg(0.2, 6)),
    "EG±, large exponents": (filters.EG(TAPS, 0.6, 3, normalized=False), eg(0.6, 3)),
    "EG±, normalised": (filters.EG(TAPS, 0.5, 4, DELTA), eg(0.5, 4, normalized=True)),
    "EG±, self-sized": (filters.EG(TAPS, delta=DELTA), self_sized_eg),
    "positive EG": (filters.PositiveEG(TAPS, 0.05), positive_eg),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-4)])
@pytest.mark.parametrize("name", CASES)
def test_follows_its_equations(name, dtype, tolerance):
    adaptive, transcription = CASES[name]
    x, y = signals()
    errors, weights = transcription(x, y)
    adaptive.reset()
    np.testing.assert_allclose(adaptive.process(x.astype(dtype), y.astype(dtype)), errors, rtol=0, atol=tolerance)
    np.testing.assert_allclose(adaptive.weights, weights, rtol=0, atol=tolerance)


@settings(max_examples=30)
@given(st.integers(1, 150), st.floats(0.05, 1), st.floats(-1, 0.9), st.floats(0.001, 2), st.integers(0, 99))
def test_equations_hold_for_any_length_and_parameters(taps, step, kappa, rho, seed):
    x, y = signals(seed, taps, length=150)
    mix = filters.PNLMSPlusPlus(taps, step, ["ipnlms", "pnlms"], DELTA, kappa=kappa, rho=rho)
    np.testing.assert_allclose(
        mix.process(x, y), gradient(step, ipnlms_gain(kappa), pnlms_gain(rho), taps=taps)(x, y)[0], atol=1e-10
    )
    fused = filters.IPNLMS(taps, step, kappa, DELTA).process(np.float32(x), np.float32(y))
    np.testing.assert_allclose(fused, gradient(step, ipnlms_gain(kappa), taps=taps)(x, y)[0], atol=1e-3)


@settings(max_examples=40)
@given(st.sampled_from([1, 5, 16, 24]), st.integers(1, 8), st.integers(1, 8), st.integers(0, 3 * CHUNK))
@example(16, 2, 2, CHUNK)
@example(16, 2, 2, CHUNK + 1)
def test_the_fast_path_agrees_with_float64_over_long_blocks_of_several_channels(runs, length, channels, samples):
    taps, rng = runs * length * channels, np.random.default_rng(samples)
    history, y = rng.standard_normal(taps + samples * channels), rng.standard_normal(samples)
    fast, exact = filters.IPNLMS(taps), filters.IPNLMS(taps)
    errors = fast.adapt(np.float32(history), np.float32(y), 0.2, DELTA, channels)
    np.testing.assert_allclose(errors, exact.adapt(history, y, 0.2, DELTA, channels), atol=1e-3)
    np.testing.assert_allclose(fast.weights, exact.weights, atol=1e-3)
