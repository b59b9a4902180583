"""What the noise network learns from: a voice in a noisy room, of which it is to keep the voice."""

import numpy as np
import torch
from torch import Tensor

from aec.canceller.suppress import noise_features
from aec.canceller.suppress.bands import BANDS
from aec.simulate import Material, draw_call
from aec.simulate.dsp import at_level
from scripts.suppressor.envelopes import envelope_error
from scripts.suppressor.examples import BandMeter, as_codes, voice_labels
from scripts.suppressor.features import of_band_powers

BAND_FEATURES, FEATURES = noise_features.BAND_FEATURES, noise_features.FEATURES
EMBEDDING, HIDDEN = 192, 192
CLIP_S, BLOCKS = 13, 1536
RATES = {16_000: 0.86, 48_000: 0.1, 32_000: 0.01, 8_000: 0.03}
COMPRESSION = 0.3  # loudness grows about as magnitude to this power
PHASE_WEIGHT = 0.2  # a band whose phase is the noise's is worth less than its magnitude says
LEFTOVER_WEIGHTS = 1.0, 1.0  # of leftover noise: while nobody talks, and under a voice
LOST_WEIGHT = 1.3  # of missing voice
FIDELITY_WEIGHT = 0.003
ENVELOPE_WEIGHT = 0.08
INAUDIBLE = 1e-7  # a band's power, relative to the voice's mean


def example(seed: int, material: Material) -> dict[str, np.ndarray]:
    """The voice and the noise are kept apart, so that each lesson can mix them anew."""
    rng = np.random.default_rng([seed, 1])
    rate = int(rng.choice(list(RATES), p=list(RATES.values())))
    talk = str(rng.choice(["monologue", "turns", "words"], p=[0.55, 0.35, 0.1]))
    call = draw_call(seed, material, seconds=CLIP_S, rate=rate, troubles={"room_noise": 1}, far_end="none", talk=talk)
    meter = BandMeter(rate, BLOCKS)
    spectra = meter.spectra(at_level(call.voice + call.tones)), meter.spectra(at_level(call.noise))
    magnitudes = [np.sqrt(meter.cross(spectrum, spectrum)) for spectrum in spectra]
    cosine = meter.cross(*spectra) / (magnitudes[0] * magnitudes[1] + 1e-12)
    return {"bands": np.stack([*magnitudes, cosine]).astype(np.float16), "widths": meter.widths}


def lesson(stored: dict[str, np.ndarray], rng: np.random.Generator) -> dict[str, np.ndarray]:
    voice, noise, cosine = torch.from_numpy(stored["bands"]).float().numpy()
    snr_db = rng.uniform(25, 70) if rng.random() < 0.17 else rng.uniform(-6, 22)
    voice, noise = voice * _colour(rng, 2), noise * (_colour(rng, 3) * np.float32(10 ** (-snr_db / 20)))
    shared = voice * (voice + cosine * noise)
    mixed = np.maximum(shared + noise * (noise + cosine * voice), 0)
    targets = np.stack([mixed, voice * voice, shared], axis=1)
    return {
        "features": as_codes(of_band_powers(mixed)),
        "powers": targets,
        "talking": voice_labels(targets[:, 1], stored["widths"]),
        "widths": np.broadcast_to(stored["widths"], mixed.shape),
    }


def _colour(rng: np.random.Generator, ripple_db: float) -> np.ndarray:
    db = np.interp(np.arange(BANDS), np.linspace(0, BANDS, 7), ripple_db * rng.standard_normal(7))
    return (10 ** (db / 20)).astype(np.float32)


def loss(gains: Tensor, batch: dict[str, Tensor], leftover_weight: Tensor) -> dict[str, Tensor]:
    """The error in loudness, band by band; and the log of each chunk's error, which also minds the clean voices."""
    mixed, voice, shared = batch["powers"].unbind(2)
    mixed, voice, widths = mixed + INAUDIBLE, voice + INAUDIBLE, batch["widths"][0]
    cosine = (shared * torch.rsqrt(mixed * voice)).clamp(-1, 1)
    got, wanted = (torch.exp(COMPRESSION / 2 * power.log()) for power in (gains**2 * mixed + INAUDIBLE, voice))
    excess = got - wanted
    misphased = 2 * PHASE_WEIGHT * wanted * (1 - cosine) * (voice > 2 * INAUDIBLE)
    loudness = (excess**2 * torch.where(excess < 0, LOST_WEIGHT, leftover_weight) + got * misphased) * (widths > 0)

    missed = (gains * (gains * mixed - 2 * shared) + voice).mean(dim=0).mul(widths).sum(dim=1).clamp(min=0)
    enough = 1e-3 * voice.mean(dim=0).mul(widths).sum(dim=1) + 1e-3 * widths.sum(dim=1)
    return {
        "loudness": loudness.mean(),
        "fidelity": FIDELITY_WEIGHT * torch.log1p(missed / enough).mean(),
        "envelopes": envelope_error(gains**2 * mixed, voice, widths, batch["talking"]),
    }
