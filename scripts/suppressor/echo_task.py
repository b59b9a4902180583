"""What the echo network learns from: calls that have passed the real linear stage. It is to keep all but the echo."""

import numpy as np
import torch
from torch import Tensor

from aec.canceller.common.units import blocks_in
from aec.canceller.suppress import echo_features
from aec.canceller.suppress.bands import BANDS
from aec.simulate import Material, draw_call
from scripts.suppressor.envelopes import envelope_error
from scripts.suppressor.examples import BandMeter, as_codes, voice_labels
from scripts.suppressor.features import analysed

BAND_FEATURES, FEATURES = echo_features.BAND_FEATURES, echo_features.FEATURES
EMBEDDING, HIDDEN = 128, 160
CALL_BLOCKS, OPENING_BLOCKS = blocks_in(15.36), blocks_in(4.608)  # many examples are only an opening
RATES = {16_000: 0.81, 48_000: 0.11, 44_100: 0.02, 32_000: 0.01, 24_000: 0.01, 8_000: 0.04}
FIRST_HARD_SEED = 10_000
LOUDEST = 30  # magnitudes are stored relative to the mic's mean, and a burst's are cut to this

COMPRESSION = 0.3  # loudness grows about as magnitude to this power
INAUDIBLE = 1e-7  # a band's power, relative to the mic's mean
LEFTOVER_WEIGHTS = 4.5, 2.5  # of leftover echo against missing sound: while nobody talks, and under a voice
FIDELITY_WEIGHT = 0.004
ENVELOPE_WEIGHT = 0.025
WORD_WEIGHT = 0.01
WORD_BLOCKS = blocks_in(0.384) // 2  # of the scored ones


def example(seed: int, material: Material) -> dict[str, np.ndarray]:
    hard = seed >= FIRST_HARD_SEED
    opening = seed % (4 if hard else 2) > 0
    rng, blocks = np.random.default_rng(seed), OPENING_BLOCKS if opening else CALL_BLOCKS
    call = draw_call(
        seed,
        material,
        seconds=5 if opening else 16,
        rate=int(rng.choice(list(RATES), p=list(RATES.values()))),
        far_channels=2 if rng.random() < 0.03 else 1,
        harshness=2.5 if hard else 1,
        **({"talk": "interruption"} if hard and opening and rng.random() < 0.75 else {}),
    )
    log, meter = (
        analysed(call.far.reshape(len(call.mic), -1), call.mic, call.rate, blocks),
        BandMeter(call.rate, blocks),
    )
    local = call.voice + call.tones + call.noise
    wanted, voice = (meter.cross(spectra, spectra) for spectra in map(meter.spectra, (local, call.voice)))
    mic_power = np.mean((local + call.echo) ** 2) + 1e-20  # without any glitch
    powers = np.stack([log.error / meter.unit, log.noise / meter.unit, wanted, voice], axis=1) / mic_power
    return {
        "features": as_codes(log.features),
        "magnitudes": np.minimum(np.sqrt(powers), LOUDEST).astype(np.float16),
        "talking": voice_labels(powers[:, -1], meter.widths),
        "widths": meter.widths,
    }


def lesson(stored: dict[str, np.ndarray], _: np.random.Generator) -> dict[str, np.ndarray]:
    return stored | {"widths": np.broadcast_to(stored["widths"], (len(stored["talking"]), BANDS))}


def loss(gains: Tensor, batch: dict[str, Tensor], leftover_weight: Tensor) -> dict[str, Tensor]:
    """The error in loudness; the log of each chunk's error, which also minds the easy calls; and lost words."""
    magnitudes, widths = batch["magnitudes"].float(), batch["widths"][0]
    error, noise, wanted = (magnitudes[:, :, row] ** 2 + INAUDIBLE for row in range(3))
    wanted = torch.minimum(wanted, 1.5 * error)
    out = torch.lerp(torch.minimum(noise, error), error, gains**2)  # the room's noise is kept or put back
    excess = torch.exp(COMPRESSION / 2 * out.log()) - torch.exp(COMPRESSION / 2 * wanted.log())
    loudness = excess**2 * (torch.where(excess > 0, leftover_weight, 1.0) * (widths > 0))

    envelopes = envelope_error(out, wanted, widths, batch["talking"])
    out = out.sqrt()
    missed = ((out - wanted.sqrt()) ** 2).mean(dim=0).mul(widths).sum(dim=1)
    enough = 1e-3 * wanted.mean(dim=0).mul(widths).sum(dim=1) + 1e-5 * widths.sum(dim=1)

    voice = torch.minimum(magnitudes[:, :, 3], magnitudes[:, :, 0])
    weight = voice * widths * batch["talking"][..., None]
    kept, spoken = (
        (weight * part).sum(dim=2).unflatten(0, (-1, WORD_BLOCKS)).sum(dim=1)
        for part in (torch.minimum(out, voice), voice)
    )
    share_spoken = batch["talking"].unflatten(0, (-1, WORD_BLOCKS)).mean(dim=1)
    lost = torch.log((kept + 0.03 * spoken + 1e-6) / (1.03 * spoken + 1e-6)) ** 2 * share_spoken
    return {
        "loudness": loudness.mean(),
        "fidelity": FIDELITY_WEIGHT * torch.log1p(missed / enough).mean(),
        "envelopes": envelopes,
        "words": WORD_WEIGHT * lost.mean(),
    }
