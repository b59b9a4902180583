import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aec.kernels.jit import entry
from aec.kernels.lanes import LANES, conjugate_times, lanes, largest, squared, total, zero


@entry
def mix(a, b, real, out):
    a, b, real, out = lanes(a), lanes(b), lanes(real), lanes(out)
    sums = peaks = zero(real)
    for i in range(len(out)):
        out[i] = a[i] * b[i] - real[i] * conjugate_times(a[i], b[i]) + 0.5 * a[i]
        sums += math.sqrt(squared(a[i])) / (2 + min(abs(real[i]), 1))
        peaks = max(peaks, real[i])
    return total(sums), largest(peaks)


@given(size=st.integers(0, 70), seed=st.integers(0, 999))
def test_lanes_compute_what_numbers_do_and_leave_a_rows_end_alone(size, seed):
    parts = np.random.default_rng(seed).standard_normal((5, size)).astype(np.float32)
    a, b, real = parts[0] + 1j * parts[1], parts[2] + 1j * parts[3], parts[4]
    out, filled = np.zeros_like(a), np.arange(size) < size - size % LANES
    sums, peak = mix(a, b, real, out)
    np.testing.assert_allclose(out, (a * b - real * a.conj() * b + a / 2) * filled, atol=1e-4)
    np.testing.assert_allclose(sums, np.sum(abs(a) / (2 + np.minimum(abs(real), 1)), where=filled), rtol=1e-5)
    assert peak == real.max(where=filled, initial=0)
