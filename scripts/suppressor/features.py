"""The networks' features of whole signals, from the package's own kernels, and their fingerprints."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile

from aec.canceller.channel import Channel
from aec.canceller.front.dsp import Reals, reals
from aec.canceller.front.evidence import Evidence
from aec.canceller.front.framing import choose_framing
from aec.canceller.front.units import blocks_in
from aec.canceller.suppress import echo_features, noise_features
from aec.canceller.suppress.analysis import Analysis, analyse, new_analysis
from aec.canceller.suppress.bands import BANDS
from aec.kernels.float_mode import flush_denormals, restore_float_mode
from aec.kernels.jit import entry, specialise
from aec.kernels.memory import copy
from aec.kernels.pinning import Table, pin, unpin
from aec.settings import Settings
from aec.simulate.dsp import Signal
from scripts.suppressor.examples import BandMeter

RECORDINGS = Path(__file__).parents[2] / "recordings"
REFERENCE_BLOCKS = blocks_in(15.36)


class Log(NamedTuple):
    """The suppressor's analysis of each block of a call."""

    evidence: Evidence
    analysis: Analysis
    features: Reals
    error: Reals
    noise: Reals


@entry
def _log_block(table: Table, kind: Any, block: int) -> None:
    log: Log = unpin(table, kind)
    mode = flush_denormals()
    analyse(log.analysis, log.evidence)
    restore_float_mode(mode)
    copy(log.analysis.features.values, log.features[block])
    copy(log.analysis.seen.error, log.error[block])
    copy(log.analysis.noise.power, log.noise[block])


def analysed(far: Signal, mic: Signal, rate: int, blocks: int) -> Log:
    """`far` has the shape (frames, channels)."""
    settings = Settings(sample_rate=rate, far_channels=far.shape[1], suppress=False)
    framing = choose_framing(settings)
    channel, out = Channel(settings, framing, column=0), reals(framing.block, 1)
    log = Log(
        channel.evidence,
        new_analysis(framing),
        *(reals(blocks, size) for size in (echo_features.FEATURES, BANDS, BANDS)),
    )
    table, kind = pin(log)
    log_block = specialise(_log_block, table, kind, 0)
    pieces = (
        np.ascontiguousarray(s[: blocks * len(out)], np.float32).reshape(blocks, len(out), -1) for s in (mic, far)
    )
    for block, (mic_block, far_block) in enumerate(zip(*pieces, strict=True)):
        channel.process(mic_block, far_block, out)
        log_block(table, kind, block)
    return log


def of_band_powers(powers: np.ndarray) -> np.ndarray:
    values = np.empty((len(powers), noise_features.FEATURES), np.float32)
    _describe_all(noise_features.new_noise_features(), powers, values)
    return values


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
        return analysed(far[:, None], mic, rate, REFERENCE_BLOCKS).features
    meter = BandMeter(rate, blocks_in(4.0))
    spectra = meter.spectra(mic)
    return of_band_powers(meter.cross(spectra, spectra))


def fingerprint(network: str) -> np.ndarray:
    """The mean and spread of each kind of feature there, in four groups of bands. Processors agree on them closely."""
    features = of_reference_call(network)
    rows = features.shape[1] // BANDS
    parts = features[:, : rows * BANDS].reshape(len(features), 4 * rows, -1), features[:, rows * BANDS :, None]
    return np.concatenate([figure(part, axis=(0, 2)) for part in parts for figure in (np.mean, np.std)])
