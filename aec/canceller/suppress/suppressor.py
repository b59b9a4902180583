"""Applies the network's gains to the filter's output, and keeps the room's noise steady under them.

Only what is taken away is resynthesised, so at a gain of 1 the signal passes bit for bit.
"""

from typing import NamedTuple

import numpy as np

from aec.canceller.front.dsp import Reals, Scalars, Spectra, ifft, new_scalars, reals, scaled, spectra
from aec.canceller.front.evidence import Evidence
from aec.canceller.front.framing import Framing
from aec.canceller.front.units import blocks_in
from aec.canceller.suppress.bands import BANDS, Bands, new_bands, spread
from aec.canceller.suppress.features import Features, describe_bands, describe_call, new_features
from aec.canceller.suppress.gains import close_without_voice, mend_edges, plan
from aec.canceller.suppress.network import Network, infer, load_weights, new_network
from aec.canceller.suppress.noise_floor import NoiseFloor, new_noise_floor, track_noise
from aec.canceller.suppress.observer import Observer, new_observer, observe
from aec.kernels.jit import inlined, kernel
from aec.kernels.memory import copy

RINGING_BLOCKS = blocks_in(0.8)  # after the far end and its delay, a room has fallen silent
DRONE_BLOCKS = blocks_in(0.16)  # of the far end near its peak without a dip
STALE_BLOCKS = blocks_in(3.0)  # of far-end sound with no match, after which the aligner's delay is in doubt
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
    scalars: Scalars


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
        scalars=new_scalars(seed=1, kept=0.0, whole=0.0),
    )


@inlined
def suppress(suppressor: Suppressor, evidence: Evidence, block: Reals) -> None:
    """Swap a block of the filter's output for the one before it, suppressed."""
    seen, features, told = suppressor.seen, suppressor.features, evidence.scalars
    counts = features.scalars
    observe(seen, suppressor.bands, evidence.error, told.offset, evidence.echo, evidence.far, evidence.missed)
    track_noise(suppressor.noise, seen.error, seen.echo, counts.loud_blocks > DRONE_BLOCKS)
    trusted = told.found and (told.working or counts.unsure_blocks < STALE_BLOCKS)
    describe_bands(features, seen, suppressor.noise.power, round(told.lag / len(block)) if trusted else -1)
    describe_call(features, seen, told)
    last_echo = (counts.lag if trusted and told.has_kept else len(features.far)) + RINGING_BLOCKS
    if counts.quiet_blocks >= min(last_echo, told.blocks):
        pass_through(suppressor, block)
    else:
        infer(suppressor.network, features.values)
        apply_gains(suppressor, block)


@kernel
def apply_gains(suppressor: Suppressor, block: Reals) -> None:
    """Swap a block of the filter's output for the one before it, suppressed."""
    size, frame, window = len(block), suppressor.frame, suppressor.bands.synthesis
    gains, power, noise = suppressor.gains, suppressor.seen.error, suppressor.noise.power
    copy(suppressor.network.gains, gains)
    mend_edges(gains, power, noise)
    close_without_voice(suppressor.scalars, gains, power)
    plan(gains, power, noise, suppressor.cut, suppressor.fill)
    spread(suppressor.bands, suppressor.cut, suppressor.bin_cut)
    spread(suppressor.bands, suppressor.fill, suppressor.bin_fill)
    suppressor.scalars.seed = suppressor.scalars.seed * 48271 % (2**31 - 1)  # Park and Miller's generator
    hiss, error = suppressor.hiss[suppressor.scalars.seed % HISS_LENGTH :], suppressor.seen.spectra[0]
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
