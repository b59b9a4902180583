"""The networks' features of whole signals, from the package's own kernels, and their fingerprints."""

from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from aec.canceller.common.units import blocks_in
from aec.canceller.suppress import noise_features
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.network import STRIDE
from aec.canceller.trace import trace
from aec.kernels.jit import entry
from aec.simulate.dsp import Signal
from training.bands import BandMeter

RECORDINGS = Path(__file__).parents[1] / "recordings"
REFERENCE_BLOCKS = blocks_in(15.36)
FINGERPRINT_TOLERANCE = 0.02


def analysed(far: Signal, mic: Signal, rate: int, blocks: int, *names: str, **options: Any) -> list[np.ndarray]:
    """The echo network's features at each of its steps in a call, and these other signals of the analysis."""
    paths = [f"suppressor.analysis.{name}" for name in ("features.values", *names)]
    signals = trace(mic=mic, far=far, sample_rate=rate, names=paths, **options).signals
    return [signal[:blocks:STRIDE] for signal in signals.values()]


def of_band_powers(powers: np.ndarray) -> np.ndarray:
    values = np.empty((len(powers), noise_features.FEATURES), np.float32)
    _describe_all(noise_features.new_noise_features(), powers, values)
    return values[::STRIDE]


@entry
def _describe_all(features: noise_features.NoiseFeatures, powers: np.ndarray, values: np.ndarray) -> None:
    for block in range(len(powers)):
        noise_features.describe_noise(features, powers[block])
        for index in range(noise_features.FEATURES):
            values[block, index] = features.values[index]


def of_reference_call(network: str) -> np.ndarray:
    """The features of the bundled synthetic call."""
    (far, rate), (mic, _) = (soundfile.read(RECORDINGS / f"{name}.wav", dtype="float32") for name in ("far", "mic"))
    if network == "echo":
        return analysed(far, mic, rate, REFERENCE_BLOCKS)[0]
    return of_band_powers(BandMeter(rate, blocks_in(4.0), stride=1).power(mic))


def fingerprint(network: str) -> np.ndarray:
    """The mean and spread of each kind of feature there, in four groups of bands. Processors agree on them closely."""
    features = of_reference_call(network)
    rows = features.shape[1] // BANDS
    parts = features[:, : rows * BANDS].reshape(len(features), 4 * rows, -1), features[:, rows * BANDS :, None]
    return np.concatenate([figure(part, axis=(0, 2)) for part in parts for figure in (np.mean, np.std)])
