"""Applies the network's gains to the filter's output, and keeps the room's noise steady under them.

Only what is taken away is resynthesised, so at a gain of 1 the signal passes bit for bit.
"""

from typing import NamedTuple

import numpy as np

from aec.canceller.dsp import Reals, Scalars, Spectra, ifft, reals, scalars, scaled, spectra
from aec.canceller.framing import Framing
from aec.canceller.suppress.bands import BANDS, Bands, new_bands, spread
from aec.canceller.suppress.features import Features, new_features
from aec.canceller.suppress.gains import close_without_voice, mend_edges, plan
from aec.canceller.suppress.network import Network, load_weights, new_network
from aec.canceller.suppress.noise_floor import NoiseFloor, new_noise_floor
from aec.canceller.suppress.observer import Observer, new_observer
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

HISS_LENGTH = 8192  # places to start reading the stored noise from
OVERLAP_GAIN = 1.5  # random frames add in power, not amplitude, and lack the analysis window's loss


class Suppressor(NamedTuple):
    bands: Bands
    seen: Observer
    noise: NoiseFloor
    features: Features
    network: Network
    gains: Reals  # the network's, once mended
    cut: Reals  # in bands: 1 - gain
    fill: Reals  # and the amplitude of comfort noise
    bin_cut: Reals
    bin_fill: Reals
    hiss: Spectra
    removed: Spectra
    frame: Reals  # the same in time
    pending: Reals  # the last block, which still lacks this frame's share
    now: Scalars


def new_suppressor(framing: Framing) -> Suppressor:
    bands = new_bands(framing)
    bins = len(bands.upper_share)
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, HISS_LENGTH + bins)
    return Suppressor(
        bands=bands,
        seen=new_observer(framing),
        noise=new_noise_floor(bands),
        features=new_features(framing),
        network=new_network(load_weights()),
        gains=reals(BANDS),
        cut=reals(BANDS),
        fill=reals(BANDS),
        bin_cut=reals(bins),
        bin_fill=reals(bins),
        hiss=(OVERLAP_GAIN * np.exp(1j * phases)).astype(np.complex64),
        removed=spectra(bins),
        frame=reals(len(bands.analysis)),
        pending=reals(framing.block),
        now=scalars(seed=1, kept=0.0, whole=0.0),
    )


@kernel
def apply_gains(suppressor: Suppressor, block: Reals) -> None:
    """Swap a block of the filter's output for the one before it, suppressed."""
    size, frame, window = len(block), suppressor.frame, suppressor.bands.synthesis
    gains, power, noise = suppressor.gains, suppressor.seen.error, suppressor.noise.power
    copy(suppressor.network.gains, gains)
    mend_edges(gains, power, noise)
    close_without_voice(suppressor.now, gains, power)
    plan(gains, power, noise, suppressor.cut, suppressor.fill)
    spread(suppressor.bands, suppressor.cut, suppressor.bin_cut)
    spread(suppressor.bands, suppressor.fill, suppressor.bin_fill)
    suppressor.now.seed = suppressor.now.seed * 48271 % (2**31 - 1)  # Park and Miller's generator
    hiss, error = suppressor.hiss[suppressor.now.seed % HISS_LENGTH :], suppressor.seen.spectra[0]
    for k in range(len(error)):
        suppressor.removed[k] = scaled(error[k], suppressor.bin_cut[k]) + scaled(hiss[k], suppressor.bin_fill[k])
    ifft(suppressor.removed, frame)
    older, newer, falling = frame[-2 * size :], frame[-size:], window[size:]
    for i in range(size):
        finished = suppressor.pending[i] - window[i] * older[i]
        suppressor.pending[i] = block[i] - falling[i] * newer[i]
        block[i] = finished


@kernel
def pass_through(suppressor: Suppressor, block: Reals) -> None:
    for i in range(len(block)):
        block[i], suppressor.pending[i] = suppressor.pending[i], block[i]
