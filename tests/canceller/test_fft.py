import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from aec.canceller.common.fft import fft, ifft, new_fft
from aec.kernels.jit import entry, specialise
from aec.kernels.pinning import pin, unpin

SIZES = [size for a in range(1, 13) for b in range(5) for c in range(3) if 32 <= (size := 2**a * 3**b * 5**c) < 80_000]
SPARE = 5


@entry
def both_ways(table, kind, signal, spectrum, other_spectrum, other_signal):
    fft(unpin(table, kind), signal, spectrum)
    ifft(unpin(table, kind), other_spectrum, other_signal)


@settings(max_examples=200)
@given(size=st.sampled_from(SIZES), seed=st.integers(0, 999), gain=st.sampled_from([1e-12, 1, 1e4]))
@example(size=768, seed=0, gain=0)
def test_both_transforms_agree_with_numpys_and_keep_spare_bins_zero(size, seed, gain):
    rng, bins, plan = np.random.default_rng(seed), size // 2 + 1, new_fft(size)
    signal = (gain * rng.standard_normal(size)).astype(np.float32)
    other_spectrum = (gain * rng.standard_normal(2 * (bins + SPARE))).astype(np.float32).view(np.complex64)
    spectrum, other_signal = np.pad(np.ones(bins, np.complex64), (0, SPARE)), np.ones(size, np.float32)
    arguments = *pin(plan), signal, spectrum, other_spectrum, other_signal
    specialise(both_ways, *arguments)(*arguments)
    error = 2e-6 * gain * size**0.5
    np.testing.assert_allclose(spectrum, np.pad(np.fft.rfft(signal.astype(float)), (0, SPARE)), rtol=0, atol=error)
    np.testing.assert_allclose(other_signal, np.fft.irfft(other_spectrum[:bins].astype(complex)), atol=2 * error / size)
