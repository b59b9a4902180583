"""What a measured impulse response says about the canceller's job."""

import math
from dataclasses import dataclass

import numpy as np

from aec.measure.reverberation import reverberation_time_s
from aec.measure.signals import decibels, moving_sum, power
from aec.settings import MAX_TAIL_MS

_DECAY_DB = 40  # the path ends where this little of its energy is left: about what a linear filter can reach
_BLOCK_MS = 5
LEAD_MS = 24  # before the strongest arrival; the canceller spends about as much of its tail there
_TAIL_STEP_MS = 32
_NOISE_PERCENTILE = 25
_BAND_HZ = 70, 18_000  # the sweep fades in and out beyond
_ABOVE_NOISE = 3.0


@dataclass(frozen=True, eq=False)
class EchoPath:
    response: np.ndarray  # index 0 is no delay; it ends where it meets the noise
    sample_rate: int
    return_loss_db: float  # the sweep's level over its echo's; negative when the echo is the louder
    length_ms: float  # from the strongest arrival
    sparseness: float  # Hoyer's measure over `tail_ms`: 1 is a single tap, 0 is all taps alike
    tail_ms: int  # the canceller's `tail_ms` that covers it
    reverberation_s: float | None  # to fall by 60 dB; None if too little of a decay shows above the noise

    def frequency_response(self) -> tuple[np.ndarray, np.ndarray]:
        """Frequencies in hertz, and the gain in decibels over a sixth of an octave around each."""
        size = max(self.sample_rate, len(self.response))
        sums = np.cumsum(power(np.fft.rfft(self.response.astype(float), size)))
        centres = np.geomspace(_BAND_HZ[0], min(_BAND_HZ[1], 0.45 * self.sample_rate), 300)
        low, high = (
            np.round(centres * 2**octaves * size / self.sample_rate).astype(int) for octaves in (-1 / 12, 1 / 12)
        )
        return centres, decibels((sums[high] - sums[low]) / (high - low))


def describe_path(response: np.ndarray, *, peak: int, played: np.ndarray, sample_rate: int) -> EchoPath:
    """`peak` is the sample of the strongest arrival."""
    first, per_ms = max(0, peak - LEAD_MS * sample_rate // 1000), sample_rate / 1000
    end, noise = _meets_noise(response, peak, block=round(_BLOCK_MS * per_ms))
    remaining = np.cumsum(response[first:end][::-1] ** 2 - noise)[::-1]
    length_ms = np.sum(remaining[peak - first :] > remaining[0] * 10 ** (-_DECAY_DB / 10)) / per_ms
    tail_ms = min(MAX_TAIL_MS, _TAIL_STEP_MS * math.ceil((length_ms + LEAD_MS) / _TAIL_STEP_MS))
    size = len(response) + len(played)
    source = power(np.fft.rfft(played, size))
    return EchoPath(
        response=response[:end].astype(np.float32),
        sample_rate=sample_rate,
        return_loss_db=float(decibels(source.sum() / (source @ power(np.fft.rfft(response[first:end], size))))),
        length_ms=float(length_ms),
        sparseness=_sparseness(response[first:end], taps=round(tail_ms * per_ms)),
        tail_ms=tail_ms,
        reverberation_s=reverberation_time_s(response, peak=peak, sample_rate=sample_rate),
    )


def _meets_noise(response: np.ndarray, peak: int, *, block: int) -> tuple[int, float]:
    """The sample after the last stretch that stands clear of the noise, and the noise's power."""
    blocks = np.mean(response[: len(response) // block * block].reshape(-1, block) ** 2, axis=1)
    level = moving_sum(blocks, 2) / 5
    noise = float(np.percentile(level, _NOISE_PERCENTILE))
    clear = np.flatnonzero(level > max(_ABOVE_NOISE * noise, 1e-7 * level.max()))
    return max(peak + block, (int(clear.max(initial=0)) + 1) * block), noise


def _sparseness(response: np.ndarray, *, taps: int) -> float:
    root, response = math.sqrt(taps), response[:taps]
    return float((root - np.abs(response).sum() / np.linalg.norm(response)) / (root - 1))
