"""The noise network learns from a voice in a noisy room. It is to keep any human sound, and a keypad's tones."""

import numpy as np
import torch
from torch import Tensor

from aec.canceller.common.units import blocks_in
from aec.canceller.suppress import noise_features
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.network import STRIDE
from aec.simulate import Material, draw_call
from aec.simulate.dsp import at_level
from training.bands import LONGEST_BLOCK_S, BandMeter, as_codes, as_records, talk_targets
from training.features import of_band_powers
from training.loss import INAUDIBLE, loudness, sound_terms

SIZES = {"band_features": noise_features.BAND_FEATURES, "whole_features": noise_features.FEATURES, "hidden": 192}
BLOCKS = blocks_in(11.52)
RATES = {16_000: 0.84, 48_000: 0.1, 32_000: 0.01, 8_000: 0.05}
TALKS = {"monologue": 0.72, "turns": 0.2, "words": 0.08}
TROUBLES = {"whisper": 0.04, "laugh": 0.04, "scream": 0.04, "held_notes": 0.04, "keypad": 0.06}
TROUBLES |= {"talker_turns_away": 0.1, "distant_talker": 0.25, "telephone_band": 0.03}
TROUBLES |= {"room_noise": 1, "noise_starts": 0.15, "noise_surges": 0.1}

NEARLY_CLEAN, UNDER_ECHO = 0.13, 0.2  # shares of the lessons

LEFTOVER = 1.5, 1.0
WEIGHTS = {"loudness": 1, "fidelity": 0.004, "envelopes": 0.07, "words": 0.008, "disturbance": 0.015}
WEIGHTS |= {"phase": 0.55, "flutter": 0.12}


def example(rng: np.random.Generator, material: Material) -> dict[str, np.ndarray]:
    """The voice and the noise are kept apart, so that each lesson can mix them anew."""
    call = draw_call(
        int(rng.integers(2**63)),
        material,
        seconds=BLOCKS * LONGEST_BLOCK_S,
        rate=int(rng.choice(list(RATES), p=list(RATES.values()))),
        harshness=0,
        troubles=TROUBLES,
        far_end="none",
        talk=str(rng.choice(list(TALKS), p=list(TALKS.values()))),
        voice_db=0,
        noise_db=rng.uniform(-95, -50),
    )
    meter = BandMeter(call.rate, np.arange(BLOCKS))
    spectra = [meter.spectra(at_level(sound)) for sound in (call.voice + call.tones, call.noise)]
    magnitudes = [np.sqrt(meter.cross(spectrum, spectrum)) for spectrum in spectra]
    cosine = meter.cross(*spectra) / (magnitudes[0] * magnitudes[1] + 1e-12)
    return {
        "bands": np.stack([*magnitudes, cosine], axis=1).astype(np.float16),
        "widths": np.broadcast_to(meter.widths.astype(np.float16), cosine.shape),
    }


def lesson(stored: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    voice, noise, cosine = torch.from_numpy(stored["bands"]).float().numpy().swapaxes(0, 1)
    snr_db = rng.uniform(25, 70) if rng.random() < NEARLY_CLEAN else rng.uniform(-5, 20)
    noise = np.roll(noise, rng.integers(len(noise)) * rng.integers(2), axis=0)
    voice, noise = voice * _colour(rng, 2), noise * (_colour(rng, 3) * np.float32(10 ** (-snr_db / 20)))
    if rng.random() < UNDER_ECHO:
        voice, noise = np.stack([voice, noise]) * _echo_gains(rng)
    mixed = np.maximum(voice * (voice + 2 * cosine * noise) + noise * noise, 0)
    in_phase = np.clip((voice + cosine * noise) / np.sqrt(mixed + 1e-12), -1, 1)  # the cosine between voice and mix
    voice, widths = voice[::STRIDE] ** 2, stored["widths"][0].astype(np.float32)
    arrays = {"features": as_codes(of_band_powers(mixed)), "mixed": mixed[::STRIDE], "voice": voice}
    arrays["in_phase"] = in_phase[::STRIDE]
    return as_records(arrays | talk_targets(voice, voice, widths))


def _echo_gains(rng: np.random.Generator) -> np.ndarray:
    """Patches are missing from what the echo network has passed, and what is left of a word is still no noise."""
    knots = torch.from_numpy(
        rng.standard_normal((1, 1, BLOCKS // rng.integers(6, 40), rng.integers(3, 24)), np.float32)
    )
    patches = torch.nn.functional.interpolate(knots, (BLOCKS, BANDS), mode="bilinear")[0, 0]
    return (0.05 + 0.95 * torch.sigmoid(3 * patches + rng.uniform(-1, 3))).numpy()


def _colour(rng: np.random.Generator, ripple_db: float) -> np.ndarray:
    db = np.interp(np.arange(BANDS), np.linspace(0, BANDS, 7), ripple_db * rng.standard_normal(7))
    return (10 ** (db / 20)).astype(np.float32)


def loss(gains: Tensor, _: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Band powers overrate a band whose phase is the noise's, and gains that flutter. Two more terms see to those."""
    mixed = batch["mixed"] + INAUDIBLE
    out, voice = gains.square() * mixed + INAUDIBLE, torch.minimum(batch["voice"] + INAUDIBLE, 1.5 * mixed)
    heard, meant, kept = loudness(out), loudness(voice) * (voice > 2 * INAUDIBLE), loudness(gains.square() + 1e-8)
    in_time, across_bands = kept.diff(dim=0) * meant[1:], kept.diff(dim=2) * meant[..., 1:]
    return sound_terms(out, voice, voice, mixed, LEFTOVER, batch) | {
        "phase": (heard * meant * (1 - batch["in_phase"])).mean(),
        "flutter": in_time.square().mean() + across_bands.square().mean(),
    }
