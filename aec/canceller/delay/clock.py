"""Follows the drift between the speaker's clock and the microphone's, with a phase-locked loop.

If the echo comes τ samples later than its estimate Y, the error is E ≈ -jωτY. A weighted fit over
the bins gives τ and its variance, and a two-state Kalman filter turns those into timing and rate.
Double talk and silence raise the variance, so the loop coasts through them.
"""

import math

from aec.canceller.common.dsp import TINY, Reals, Spectra, clamp, f32, power
from aec.canceller.common.record import Record
from aec.canceller.common.units import BLOCK_S, bins_in
from aec.kernels.jit import kernel

# The loop counts time in blocks, so that it is the same at every sample rate.
MAX_DRIFT = 1000e-6
DRIFT_WANDER = 1.125e-11 * BLOCK_S  # variance gained in a second: crystals drift with temperature, slowly
TIMING_WANDER = 8e-11 / BLOCK_S  # the same for the timing, in s²: jitter, and a laptop that shifts a little
FIT_BINS = bins_in(6000)  # higher, a small lateness already turns the phase too far
FIT_DOUBT = 8.0  # neighbouring bins and blocks are not independent, as the fit assumes
BEST_FIT_VARIANCE = (1.6e-6 / BLOCK_S) ** 2


class Clock(Record):
    drift: float = 0.0
    timing_variance: float = 0.0
    covariance: float = 0.0
    drift_variance: float = (150e-6) ** 2  # at first, that of ordinary crystals


@kernel
def track(clock: Clock, mic: Spectra, error: Spectra, error_power: Reals) -> float:
    """Take in one block, and return the blocks by which the delay should grow before the next."""
    lateness, information = _fit_lateness(mic, error, error_power)
    precision = information / (FIT_DOUBT + BEST_FIT_VARIANCE * information)
    weight = precision / (1 + precision * clock.timing_variance)
    timing_gain, drift_gain = weight * clock.timing_variance, weight * clock.covariance
    clock.drift = clamp(clock.drift + drift_gain * lateness, -MAX_DRIFT, MAX_DRIFT)
    clock.drift_variance -= drift_gain * clock.covariance
    clock.covariance *= 1 - timing_gain
    clock.timing_variance *= 1 - timing_gain

    clock.timing_variance += 2 * clock.covariance + clock.drift_variance + TIMING_WANDER
    clock.covariance += clock.drift_variance
    clock.drift_variance += DRIFT_WANDER
    return timing_gain * lateness + clock.drift


@kernel
def _fit_lateness(mic: Spectra, error: Spectra, error_power: Reals) -> tuple[float, float]:
    """τ = -Σ ω Im(E Y*) / Ψ over Σ ω² |Y|² / Ψ; the denominator is the fit's information."""
    slope = information = f32(0)
    for k in range(min(len(mic), FIT_BINS)):
        omega, echo = f32(math.pi) * f32(k), mic[k] - error[k]
        weight = omega / (error_power[k] + TINY)
        slope -= weight * (error[k] * echo.conjugate()).imag
        information += weight * omega * power(echo)
    return slope / (information + TINY), information
