"""The noise network learns from a voice in a noisy room. It is to keep any human sound, and a keypad's tones."""

import numpy as np
import torch
from torch import Tensor

from aec.canceller.common.framing import choose_framing
from aec.canceller.common.units import blocks_in
from aec.canceller.suppress import noise_features
from aec.canceller.suppress.network import STRIDE
from aec.canceller.trace import trace
from aec.settings import Settings
from aec.simulate import Material
from aec.simulate.dsp import Signal, at_level, gain, rms
from training import listening
from training.bands import BandMeter, as_codes, as_records, talk_targets
from training.disturbance import disturbance
from training.features import of_band_powers
from training.loss import INAUDIBLE, sound_terms
from training.tasks.drawing import choose, draw

SIZES = {"band_features": noise_features.BAND_FEATURES, "whole_features": noise_features.FEATURES, "hidden": 192}
SIZES |= {"stages": 2}
BLOCKS = blocks_in(11.52)
RATES = {16_000: 0.86, 48_000: 0.08, 32_000: 0.01, 8_000: 0.05}
TALKS = {"monologue": 0.74, "turns": 0.2, "words": 0.06}
TALKS_UNDER_ECHO = {"monologue": 0.45, "turns": 0.15, "words": 0.4}
TROUBLES = {"whisper": 0.04, "laugh": 0.04, "scream": 0.04, "held_notes": 0.04, "keypad": 0.06}
TROUBLES |= {"talker_turns_away": 0.1, "distant_talker": 0.25, "telephone_band": 0.03}
TROUBLES |= {"room_noise": 1, "noise_starts": 0.15, "noise_surges": 0.1}

UNDER_ECHO = 0.25  # of the examples are what the echo network has passed; what is left of a word is still no noise
NEARLY_CLEAN = 0.1  # of the others' lessons

LEFTOVER = 3.5, 1.0
WEIGHTS = {"loudness": 1, "fidelity": 0.004, "envelopes": 0.2, "words": 0.03, "disturbance": 0.12}


def example(rng: np.random.Generator, material: Material) -> dict[str, np.ndarray]:
    """One row, in which the voice and the rest are apart. A lesson mixes them anew, unless they come with features."""
    rate = choose(rng, RATES)
    arrays = (_under_echo if rng.random() < UNDER_ECHO else _alone)(rng, material, rate)
    return {name: array[None] for name, array in arrays.items()} | {"rate": np.array([rate])}


def _alone(rng: np.random.Generator, material: Material, rate: int) -> dict[str, np.ndarray]:
    options = {"far_end": "none", "talk": choose(rng, TALKS), "voice_db": 0, "noise_db": rng.uniform(-95, -50)}
    call = draw(rng, material, BLOCKS, rate=rate, harshness=0, troubles=TROUBLES, **options)
    return {"sounds": np.array([at_level(call.voice + call.tones), at_level(call.noise)], np.float16)}


def _under_echo(rng: np.random.Generator, material: Material, rate: int) -> dict[str, np.ndarray]:
    options = {"talk": choose(rng, TALKS_UNDER_ECHO), "echo_path": "room", "far_end": "monologue"}
    if options["talk"] == "words":
        options |= {"voice_db": rng.uniform(-14, 0), "troubles": {"glitch": 0}}
    else:
        options |= {"harshness": float(rng.random() < 0.4), "troubles": {"glitch": 0, "room_noise": 0.9}}
    call = draw(rng, material, BLOCKS + 2, rate=rate, **options)
    names = "buffers.out_block", "suppressor.plan.gains", "suppressor.plan.fill", "suppressor.analysis.seen.error"
    blocks, gains, fill, error = trace(mic=call.mic, far=call.far, sample_rate=rate, names=names).signals.values()
    out = blocks.ravel()[blocks.shape[1] + choose_framing(Settings(sample_rate=rate)).lookahead :]
    out, voice = out - out.mean(), (call.voice + call.tones)[: len(out)]
    return {
        "sounds": (np.array([voice, out - voice]) / (max(rms(voice), rms(out)) + 1e-9)).astype(np.float16),
        "features": as_codes(of_band_powers((gains**2 * error + fill**2)[:BLOCKS], gains)),
    }


def lesson(stored: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    (voice, rest), rate = torch.from_numpy(stored["sounds"][0]).float().numpy(), int(stored["rate"][0])
    if alone := "features" not in stored.dtype.names:
        snr_db = rng.uniform(25, 70) if rng.random() < NEARLY_CLEAN else rng.uniform(-5, 20)
        rest = np.roll(rest, rng.integers(len(rest)) * rng.integers(2))
        voice, rest = _tilted(rng, voice), _tilted(rng, rest) * gain(-snr_db)
    meter = BandMeter(rate, np.arange(BLOCKS))
    spectra, spoken = meter.spectra(voice + rest), BandMeter(rate, np.arange(0, BLOCKS, STRIDE)).power(voice)
    mixed = meter.cross(spectra, spectra)
    features = as_codes(of_band_powers(mixed, np.ones_like(mixed))) if alone else stored["features"][0]
    arrays = {"features": features, "mixed": mixed[::STRIDE], "voice": spoken}
    arrays |= {"spectra": listening.for_each_step(spectra, meter), "heard": listening.heard(voice, meter, len(spoken))}
    return as_records(arrays | talk_targets(spoken, spoken, meter.widths))


def _tilted(rng: np.random.Generator, sound: Signal) -> Signal:
    """With a few dB of tilt or ripple."""
    return sound + rng.uniform(-0.4, 0.4) * np.roll(sound, rng.integers(1, 6))


def loss(gains: Tensor, _: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    mixed, heard = batch["mixed"] + INAUDIBLE, listening.heard_through(gains, batch["spectra"])
    out, voice = gains.square() * mixed + INAUDIBLE, torch.minimum(batch["voice"] + INAUDIBLE, 1.5 * mixed)
    disturbed = disturbance(heard, batch["heard"][: len(heard)], batch["voice_power"][0], batch["talking"])
    return sound_terms(out, voice, voice, mixed, LEFTOVER, batch) | {"disturbance": disturbed}
