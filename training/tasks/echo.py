"""The echo network learns from calls that have passed the real linear stage. It is to keep all but the echo."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from aec.canceller.common.units import blocks_in
from aec.canceller.suppress import echo_features
from aec.simulate import Call, Material, draw_call
from aec.simulate.dsp import rms
from training.bands import LONGEST_BLOCK_S, BandMeter, as_codes, voice_labels
from training.features import analysed
from training.tasks.envelopes import envelope_error

FEATURES, EMBEDDING, HIDDEN = echo_features.FEATURES, 128, 160
CALL_BLOCKS, OPENING_BLOCKS = blocks_in(15.36), blocks_in(4.608)
OPENINGS = 0.5  # of the examples are only a call's first seconds, which are its hardest
HARSH, NOISY = 0.35, 0.3  # the shares with poor devices, and with a noise that starts
LINES, PROCESSED = 0.12, 0.2  # on a telephone line, and behind a driver that leaves the filter nothing to model
RATES = {16_000: 0.82, 48_000: 0.13, 44_100: 0.02, 32_000: 0.01, 24_000: 0.02}
LINE_TROUBLES = {"eight_bits": 0.7, "lost_packets": 0.5, "keypad": 0.2, "packet_slips": 0.6}
PROCESSED_TROUBLES = {"restless_path": 0.7, "half_cancelled": 0.55, "playback_stalls": 0.2, "far_noise": 0.8}
PROCESSED_TROUBLES |= {"opens_to_voices": 0.45, "noise_reduction": 0.5, "distortion": 0.7, "whisper": 0}
OTHER_FILTERS = 0.05  # of the narrower calls pass a filter that users may choose instead of the default
FILTERS = [
    {"algorithm": "nlms"},
    {"tail_ms": 48},
    {"step": 0.1},
    {"domain": "time"},
    {"domain": "time", "algorithm": "inlms"},
]
LOUDEST = 30  # magnitudes are stored relative to the mic's mean, and a burst's are cut to this

COMPRESSION = 0.3  # loudness grows about as magnitude to this power
INAUDIBLE = 1e-7  # a band's power, relative to the mic's mean
LEFTOVER_ALONE, LEFTOVER_IN_TALK = 6.0, 2.5  # the weight of leftover echo against that of missing voice
MISSING_NOISE = 0.3  # a listener hardly minds when a clatter goes with the echo
WEIGHTS = {"loudness": 1, "fidelity": 0.004, "envelopes": 0.025, "words": 0.01, "voice": 0.06}
CLEAR_SHARE, LEAST_TALK_WEIGHT = 0.5, 0.15
WORD_BLOCKS = blocks_in(0.384) // 2  # of the scored ones


def example(rng: np.random.Generator, material: Material) -> dict[str, np.ndarray]:
    blocks = OPENING_BLOCKS if rng.random() < OPENINGS else CALL_BLOCKS
    call = _call(rng, material, blocks)
    options = FILTERS[rng.integers(len(FILTERS))] if rng.random() < OTHER_FILTERS and call.rate <= 16_000 else {}
    names = "seen.error", "noise.power", "playback.echo_possible"
    features, error, floor, echo_possible = analysed(call.far, call.mic, call.rate, blocks, *names, **options)
    meter = BandMeter(call.rate, blocks)
    voice, tones, noise = map(meter.power, (call.voice, call.tones, call.noise - call.noise.mean()))
    powers = np.stack([error / meter.unit, floor / meter.unit, noise, voice + tones], axis=1)
    mic_power = rms(call.echo + call.voice + call.tones + call.noise - call.noise.mean()) ** 2  # without any burst
    return {
        "features": as_codes(features),
        "echo_possible": echo_possible,
        "magnitudes": np.minimum(np.sqrt(powers / mic_power), LOUDEST).astype(np.float16),
        "talking": voice_labels(voice / mic_power, meter.widths),
        "signalling": voice_labels((voice + tones) / mic_power, meter.widths),
        "widths": np.broadcast_to(meter.widths.astype(np.float16), voice.shape),
    }


def _call(rng: np.random.Generator, material: Material, blocks: int) -> Call:
    options, troubles = {"rate": int(rng.choice(list(RATES), p=list(RATES.values())))}, {}
    if rng.random() < HARSH:
        options |= {"harshness": 2.5, "good_device": False}
    if blocks == OPENING_BLOCKS and rng.random() < 0.35:
        options["talk"] = "interruption"
    if rng.random() < PROCESSED:
        options["good_device"], troubles = False, PROCESSED_TROUBLES
        if rng.random() < 0.3:
            options["talk"] = "none"
    elif rng.random() < LINES:
        options["rate"], troubles = int(rng.choice([8000, 8000, 16_000])), LINE_TROUBLES
    if rng.random() < NOISY:
        troubles = troubles | {"noise_starts": 0.9, "noise_surges": 0.3}
    seconds, channels = blocks * LONGEST_BLOCK_S, 2 if rng.random() < 0.03 else 1
    seed = int(rng.integers(2**63))
    return draw_call(seed, material, seconds=seconds, far_channels=channels, troubles=troubles, **options)


def lesson(stored: dict[str, np.ndarray], _: np.random.Generator) -> dict[str, np.ndarray]:
    return stored


def loss(gains: Tensor, voice_logits: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """The error in loudness; the log of each chunk's error, which also minds the easy calls; and lost words."""
    gains = torch.where(batch["echo_possible"][..., None], gains, 1.0)
    magnitudes, widths, active = batch["magnitudes"].float(), batch["widths"][0].float(), batch["signalling"]
    error, floor, noise, signal = (magnitudes[:, :, row] ** 2 + INAUDIBLE for row in range(4))
    wanted = torch.minimum(noise + signal, 1.5 * error)
    out = torch.lerp(torch.minimum(floor, error), error, gains**2)  # the room's noise is kept or put back
    excess = torch.exp(COMPRESSION / 2 * out.log()) - torch.exp(COMPRESSION / 2 * wanted.log())
    leftover_weight = LEFTOVER_ALONE + (LEFTOVER_IN_TALK - LEFTOVER_ALONE) * active[..., None]
    missing_weight = MISSING_NOISE + (1 - MISSING_NOISE) * active[..., None]
    loudness = excess**2 * (torch.where(excess > 0, leftover_weight, missing_weight) * (widths > 0))

    envelopes = envelope_error(out, wanted, widths, batch["talking"])
    out = out.sqrt()
    missed = (out - wanted.sqrt()) ** 2 * torch.where(excess > 0, 1.0, missing_weight)
    missed = missed.mean(dim=0).mul(widths).sum(dim=1)
    enough = 1e-3 * wanted.mean(dim=0).mul(widths).sum(dim=1) + 1e-5 * widths.sum(dim=1)
    return {
        "loudness": loudness.mean(),
        "fidelity": torch.log1p(missed / enough).mean(),
        "envelopes": envelopes,
        "words": _lost_words(out, torch.minimum(magnitudes[:, :, 3], magnitudes[:, :, 0]), widths, active),
        "voice": _misjudged_talk(voice_logits, batch["talking"], (signal * widths).sum(2) / (error * widths).sum(2)),
    }


def _misjudged_talk(logits: Tensor, talking: Tensor, share: Tensor) -> Tensor:
    """A voice counts less where it is a small `share` of the sound, or any unclear sound would be taken for one."""
    weight = torch.where(talking > 0, (share / CLEAR_SHARE).clamp(LEAST_TALK_WEIGHT, 1), 1.0)
    return binary_cross_entropy_with_logits(logits, talking, weight)


def _lost_words(out: Tensor, signal: Tensor, widths: Tensor, active: Tensor) -> Tensor:
    """The squared log of the share that is kept of each word's length of voice or tones. Both are magnitudes."""
    weight = signal * widths * active[..., None]
    kept, spoken = (
        (weight * part).sum(dim=2).unflatten(0, (-1, WORD_BLOCKS)).sum(dim=1)
        for part in (torch.minimum(out, signal), signal)
    )
    share_spoken = active.unflatten(0, (-1, WORD_BLOCKS)).mean(dim=1)
    return (torch.log((kept + 0.03 * spoken + 1e-6) / (1.03 * spoken + 1e-6)) ** 2 * share_spoken).mean()
