"""The sound that a network's gains make of a signal, analysed afresh as a listener's model takes it.

Band powers overrate a band whose phase is the noise's, and gains that flutter. The sound itself shows both.
"""

import numpy as np
import torch
from scipy import fft
from scipy.signal import get_window
from torch import Tensor

from aec.canceller.common.framing import choose_framing
from aec.canceller.suppress.bands import FRAME_BLOCKS, new_bands
from aec.canceller.suppress.network import STRIDE
from aec.settings import Settings
from aec.simulate.dsp import Signal
from training.bands import BandMeter, bins_to_bands
from training.constant import Constant
from training.disturbance import FRAME, FROM_BINS, RATE

BLOCK, BINS = FRAME // FRAME_BLOCKS, FRAME // 2 + 1
_BANDS = new_bands(choose_framing(Settings(sample_rate=RATE)))
_HANN = get_window("hann", FRAME)
_SPREAD, _WINDOW = Constant(bins_to_bands(RATE, FRAME).T), Constant(_HANN)
_SYNTHESIS = Constant(_BANDS.synthesis * np.linalg.norm(_BANDS.analysis) / np.linalg.norm(_HANN))
_FROM_PARTS = Constant(FROM_BINS.repeat(2, axis=0))  # of a spectrum's squared real and imaginary parts


def for_each_step(spectra: np.ndarray, meter: BandMeter) -> np.ndarray:
    """Each block's spectrum as (steps, STRIDE, BINS, real and imaginary part). Bins are as wide at every rate."""
    parts = _to_bins(spectra).view(np.float32).reshape(-1, STRIDE, BINS, 2)
    return torch.from_numpy(parts * np.float32(meter.unit**-0.5)).half().numpy()  # numpy's own cast is far slower


def heard(signal: Signal, meter: BandMeter, steps: int) -> np.ndarray:
    """A mic's signal in the model's bands, in the frames of `heard_through`."""
    block = meter.framing.block
    window = get_window("hann", FRAME_BLOCKS * block).astype(np.float32)
    padded = np.pad(signal, (meter.framing.lookahead, len(window)))
    frames = np.lib.stride_tricks.sliding_window_view(padded, len(window))[:: STRIDE * block][:steps]
    return np.square(np.abs(_to_bins(fft.rfft(frames * (window / np.linalg.norm(window)))))) @ FROM_BINS


def heard_through(gains: Tensor, spectra: Tensor) -> Tensor:
    """From (steps, streams, STRIDE, ...) of both, the output in the model's bands. The last two steps end no frame."""
    kept = spectra * (gains @ _SPREAD.beside(gains))[..., None]
    frames = torch.fft.irfft(torch.view_as_complex(kept))[..., -2 * BLOCK :] * _SYNTHESIS.beside(gains)
    older, newer = frames.transpose(0, 1).flatten(1, 2).chunk(2, dim=2)
    sound = (newer[:, :-1] + older[:, 1:]).flatten(1)
    again = torch.view_as_real(torch.fft.rfft(sound.unfold(1, FRAME, STRIDE * BLOCK) * _WINDOW.beside(gains)))
    return (again.square().flatten(2) @ _FROM_PARTS.beside(gains)).transpose(0, 1)


def _to_bins(spectra: np.ndarray) -> np.ndarray:
    return np.pad(spectra[:, :BINS], ((0, 0), (0, max(0, BINS - spectra.shape[1]))))
