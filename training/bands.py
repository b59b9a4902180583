"""The form of an example: band powers and features at each of a network's steps, and who is talking."""

import functools

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d

from aec.canceller.common.framing import choose_framing
from aec.canceller.common.units import blocks_in
from aec.canceller.suppress.bands import CENTRES_HZ, FRAME_BLOCKS, band_positions, band_weights, new_bands
from aec.canceller.suppress.network import STRIDE
from aec.settings import Settings
from aec.simulate.dsp import Signal

FEATURE_STEP = 1 / 32  # features are stored as bytes
TALK_RANGE = 3e-3  # a voice within 25 dB of its loud blocks is talking
TALK_HOLD_STEPS = blocks_in(0.096) // STRIDE
LEVEL_WEIGHTS = np.interp(CENTRES_HZ, [300, 350, 3250, 3500], [0.03, 1, 1, 0.03])  # of bands, in a voice's level
SPAN_STEPS = blocks_in(0.384) // STRIDE  # about a word


class BandMeter:
    """Measures whole signals in the suppressor's frames and bands, in the `blocks` with these numbers."""

    def __init__(self, rate: int, blocks: np.ndarray) -> None:
        self.framing, self._blocks = choose_framing(Settings(sample_rate=rate)), blocks
        bands, weights = new_bands(self.framing), bins_to_bands(rate, FRAME_BLOCKS * self.framing.block)
        self._window, self._weights = bands.analysis, weights * bands.scale
        self.widths = weights.sum(axis=0)  # in bins; zero for a band that the rate lacks
        self.unit = float(self._window @ self._window)  # a band's power in white noise of power 1

    def spectra(self, signal: Signal) -> np.ndarray:
        """Of a mic's signal, as late as the canceller takes it."""
        size, block = len(self._window), self.framing.block
        padded = np.pad(signal, (size - block + self.framing.lookahead, 0))
        frames = np.lib.stride_tricks.sliding_window_view(padded, size)[::block][self._blocks]
        return fft.rfft(frames * self._window)

    def cross(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The real part of first · second* in each band, in `unit`s."""
        return (first.real * second.real + first.imag * second.imag) @ self._weights / self.unit

    def power(self, signal: Signal) -> np.ndarray:
        if not signal.any():
            return np.zeros((len(self._blocks), len(self.widths)), np.float32)
        spectra = self.spectra(signal)
        return self.cross(spectra, spectra)


@functools.cache
def bins_to_bands(rate: int, size: int) -> np.ndarray:
    return band_weights(band_positions(rate, size)).astype(np.float32)


def as_codes(features: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(features / FEATURE_STEP), -127, 127).astype(np.int8)


def _talking(voice: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """1 for the blocks in which a voice with these band powers is talking, or just has been."""
    energy = voice @ widths
    talking = energy > TALK_RANGE * np.percentile(energy, 98) + 1e-6
    held = maximum_filter1d(talking, TALK_HOLD_STEPS, origin=(TALK_HOLD_STEPS - 1) // 2)
    return held.astype(np.float32)


def talk_targets(voice: np.ndarray, signal: np.ndarray, widths: np.ndarray) -> dict[str, np.ndarray]:
    """What the losses need beside band powers. The `signal` is the `voice` and any keypad tones."""
    talking = _talking(voice, widths)
    return {
        "talking": talking,
        "signalling": _talking(signal, widths),
        "voice_power": np.full(
            len(voice), talking @ voice @ (widths * LEVEL_WEIGHTS) / max(1, talking.sum()), np.float32
        ),
        "widths": np.broadcast_to(widths.astype(np.float16), voice.shape),
    }
