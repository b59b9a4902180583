"""The networks' features of whole signals, from the package's own kernels, and their fingerprints."""

from pathlib import Path

import numpy as np
import soundfile

from aec.canceller.canceller import EchoCanceller
from aec.canceller.common.dsp import Reals
from aec.canceller.common.units import blocks_in
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.network import STRIDE
from aec.canceller.suppress.noise_features import CHANGES, FEATURES, NoiseFeatures, describe_noise, new_noise_features
from aec.canceller.trace import trace_canceller
from aec.kernels.jit import entry
from aec.kernels.memory import copy
from aec.simulate.dsp import Signal
from training.bands import BandMeter

RECORDINGS = Path(__file__).parents[1] / "recordings"
REFERENCE_BLOCKS = blocks_in(15.36)
FINGERPRINT_TOLERANCE = 0.02


def analysed(
    canceller: EchoCanceller, far: Signal, mic: Signal, blocks: int, *names: str
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The blocks in which the echo network takes a step, and its features and these signals of the analysis there."""
    paths = ["suppressor.scalars.held_blocks", *(f"suppressor.analysis.{name}" for name in ("features.values", *names))]
    held, *signals = trace_canceller(canceller, mic=mic, far=far, names=paths).signals.values()
    steps = np.flatnonzero(held[:blocks] == STRIDE - 1)
    return steps, [signal[steps] for signal in signals]


def of_band_powers(powers: np.ndarray, echo_gains: np.ndarray, voice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The noise network's features at each step, and the changes in the block after it."""
    values, changes = (np.empty((len(powers), n), np.float32) for n in (FEATURES, CHANGES * BANDS))
    _describe_all(new_noise_features(), powers, echo_gains, voice.astype(float), values, changes)
    return values[::STRIDE], changes[1::STRIDE].reshape(-1, CHANGES, BANDS)


@entry
def _describe_all(
    features: NoiseFeatures, powers: Reals, gains: Reals, voice: np.ndarray, values: Reals, changes: Reals
) -> None:
    for block in range(len(powers)):
        describe_noise(features, powers[block], gains[block], voice[block])
        copy(features.values, values[block])
        copy(features.changes.reshape(CHANGES * BANDS), changes[block])


def of_reference_call(network: str) -> tuple[np.ndarray, ...]:
    """The features of the bundled synthetic call and, for the noise network, the changes."""
    (far, rate), (mic, _) = (soundfile.read(RECORDINGS / f"{name}.wav", dtype="float32") for name in ("far", "mic"))
    if network == "echo":
        return tuple(analysed(EchoCanceller(rate), far, mic, REFERENCE_BLOCKS)[1])
    powers = BandMeter(rate, np.arange(blocks_in(4.0))).power(mic)
    gains = np.linspace(0, 1, powers.size, dtype=np.float32).reshape(powers.shape)
    return of_band_powers(powers, gains, gains[:, 0])


def fingerprint(network: str) -> np.ndarray:
    """The mean and spread of each kind of feature there, in four groups of bands. Processors agree on them closely."""
    features = np.hstack([part.reshape(len(part), -1) for part in of_reference_call(network)])
    rows = features.shape[1] // BANDS
    parts = features[:, : rows * BANDS].reshape(len(features), 4 * rows, -1), features[:, rows * BANDS :, None]
    return np.concatenate([figure(part, axis=(0, 2)) for part in parts for figure in (np.mean, np.std)])
