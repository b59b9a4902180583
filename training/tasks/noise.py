"""The noise network learns from a voice in a noisy room. It is to keep any human sound, and a keypad's tones."""

import numpy as np
import torch
from torch import Tensor

from aec.canceller.suppress import noise_features
from aec.canceller.suppress.bands import BANDS
from aec.simulate import Material, draw_call
from aec.simulate.dsp import at_level
from training.bands import LONGEST_BLOCK_S, BandMeter, as_codes, voice_labels
from training.features import of_band_powers
from training.tasks.envelopes import envelope_error

FEATURES, EMBEDDING, HIDDEN = noise_features.FEATURES, 192, 192
BLOCKS = 1536
RATES = {16_000: 0.84, 48_000: 0.1, 32_000: 0.01, 8_000: 0.05}
TALKS = {"monologue": 0.55, "turns": 0.33, "words": 0.12}
TROUBLES = {"whisper": 0.04, "laugh": 0.05, "scream": 0.05, "held_notes": 0.05, "keypad": 0.05}
TROUBLES |= {"talker_turns_away": 0.1, "distant_talker": 0.3, "telephone_band": 0.03}
TROUBLES |= {"room_noise": 1, "noise_starts": 0.15, "noise_surges": 0.1}

COMPRESSION = 0.3  # loudness grows about as magnitude to this power
PHASE_WEIGHT = 0.2  # a band whose phase is the noise's is worth less than its magnitude says
INAUDIBLE = 1e-7  # a band's power, relative to the voice's mean
WEIGHTS = {"loudness": 1, "fidelity": 0.003, "envelopes": 0.08}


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
    meter = BandMeter(call.rate, BLOCKS)
    spectra = [meter.spectra(at_level(sound)) for sound in (call.voice + call.tones, call.noise)]
    magnitudes = [np.sqrt(meter.cross(spectrum, spectrum)) for spectrum in spectra]
    cosine = meter.cross(*spectra) / (magnitudes[0] * magnitudes[1] + 1e-12)
    return {
        "bands": np.stack([*magnitudes, cosine], axis=1).astype(np.float16),
        "widths": np.broadcast_to(meter.widths.astype(np.float16), cosine.shape),
    }


def lesson(stored: dict[str, np.ndarray], rng: np.random.Generator) -> dict[str, np.ndarray]:
    voice, noise, cosine = torch.from_numpy(stored["bands"]).float().numpy().swapaxes(0, 1)
    snr_db = rng.uniform(25, 70) if rng.random() < 0.17 else rng.uniform(-6, 22)
    voice, noise = voice * _colour(rng, 2), noise * (_colour(rng, 3) * np.float32(10 ** (-snr_db / 20)))
    shared = voice * (voice + cosine * noise)
    mixed = np.maximum(shared + noise * (noise + cosine * voice), 0)
    targets = np.stack([mixed, voice * voice, shared], axis=1)
    return {
        "features": as_codes(of_band_powers(mixed)),
        "powers": targets,
        "talking": voice_labels(targets[:, 1], stored["widths"][0].astype(np.float32)),
        "widths": stored["widths"],
    }


def _colour(rng: np.random.Generator, ripple_db: float) -> np.ndarray:
    db = np.interp(np.arange(BANDS), np.linspace(0, BANDS, 7), ripple_db * rng.standard_normal(7))
    return (10 ** (db / 20)).astype(np.float32)


def loss(gains: Tensor, _: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """The error in loudness, band by band; and the log of each chunk's error, which also minds the clean voices."""
    mixed, voice, shared = batch["powers"].unbind(2)
    mixed, voice, widths = mixed + INAUDIBLE, voice + INAUDIBLE, batch["widths"][0].float()
    cosine = (shared * torch.rsqrt(mixed * voice)).clamp(-1, 1)
    out = gains**2 * mixed
    got, wanted = (torch.exp(COMPRESSION / 2 * power.log()) for power in (out + INAUDIBLE, voice))
    misphased = 2 * PHASE_WEIGHT * wanted * (1 - cosine) * (voice > 2 * INAUDIBLE)
    loudness = ((got - wanted) ** 2 + got * misphased) * (widths > 0)

    missed = (out - 2 * gains * shared + voice).mean(dim=0).mul(widths).sum(dim=1).clamp(min=0)
    enough = 1e-3 * voice.mean(dim=0).mul(widths).sum(dim=1) + 1e-3 * widths.sum(dim=1)
    return {
        "loudness": loudness.mean(),
        "fidelity": torch.log1p(missed / enough).mean(),
        "envelopes": envelope_error(out, voice, widths, batch["talking"]),
    }
