"""The echo network learns from calls that have passed the real linear stage. It is to keep all but the echo."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from aec.canceller.canceller import EchoCanceller
from aec.canceller.common.units import blocks_in
from aec.canceller.steering import Steering
from aec.canceller.suppress import echo_features
from aec.line.follower import PACKET_STEP_S
from aec.simulate import Call, Material, Recording, formants
from aec.simulate.dsp import active_rms, gain, rms
from training.bands import BandMeter, as_codes, talk_targets
from training.disturbance import FROM_BANDS, disturbance
from training.features import analysed
from training.loss import INAUDIBLE, sound_terms
from training.tasks.drawing import choose, draw

SIZES = {"band_features": echo_features.BAND_FEATURES, "whole_features": echo_features.CALL_FEATURES, "hidden": 128}
SIZES |= {"stages": 1, "terms": 1}
CALL_BLOCKS, SHORT_BLOCKS, OPENING_BLOCKS = blocks_in(15.36), blocks_in(9.216), blocks_in(4.608)
RATES = {16_000: 0.85, 48_000: 0.1, 44_100: 0.02, 32_000: 0.01, 24_000: 0.02}

# Shares of the examples.
ALONE, NOISY_TALK = 0.05, 0.05  # a talker in a noisy room, with nothing playing and under an echo
OPENINGS = 0.5  # of the others are only a call's first seconds, which are its hardest
HARSH, NOISE_STARTS = 0.35, 0.25  # with poor devices, and with a noise that starts
LINES, PROCESSED = 0.17, 0.22  # on a telephone line, and behind a driver that leaves the filter nothing to model
UNSTAMPED, EXPECTED_SLIPS = 0.55, 0.85  # of the lines; and of the slips, those that `Line` has said may come
SYLLABLES = 0.25  # over the echo: a talker's first sounds are otherwise too small a part of the time
SYNTHETIC_TALKERS = 0.08  # or a voice that is like none of the recordings would be turned down
OTHER_FILTERS = 0.05  # of the narrower calls pass a filter that users may choose instead of the default

TALKS = {"monologue": 0.6, "turns": 0.3, "words": 0.1}
ROOM_TROUBLES = {"room_noise": 1, "noise_starts": 0.12, "noise_surges": 0.12, "distant_talker": 0.25, "thin_voice": 0.2}
ALONE_TROUBLES = {"whisper": 0.04, "laugh": 0.04, "scream": 0.04, "held_notes": 0.04, "keypad": 0.05}
ALONE_TROUBLES |= {"talker_turns_away": 0.1, "telephone_band": 0.03, "mic_muted": 0.04} | ROOM_TROUBLES
CALL_TROUBLES = {"mic_gain_control": 0.25, "voice_returns": 0.16}
LINE_TROUBLES = {"eight_bits": 0.7, "lost_packets": 0.4, "keypad": 0.2, "packet_slips": 0.5}
PROCESSED_TROUBLES = {"restless_path": 0.7, "half_cancelled": 0.55, "playback_stalls": 0.2, "far_noise": 0.8}
PROCESSED_TROUBLES |= {"opens_to_voices": 0.45, "noise_reduction": 0.5, "distortion": 0.7, "whisper": 0}
FILTERS = [
    {"algorithm": "nlms"},
    {"tail_ms": 48},
    {"step": 0.1},
    {"domain": "time"},
    {"domain": "time", "algorithm": "inlms"},
]
LOUDEST = 30  # magnitudes are stored relative to the mic's mean, and a burst's are cut to this

LEFTOVER = 6.0, 2.5
CLEAR_SHARE, LEAST_TALK_WEIGHT = 0.5, 0.15
WEIGHTS = {"loudness": 1, "fidelity": 0.004, "envelopes": 0.05, "words": 0.045, "disturbance": 0.04, "voice": 0.05}


def example(rng: np.random.Generator, material: Material) -> list[dict[str, np.ndarray]]:
    if rng.random() < SYNTHETIC_TALKERS:
        material = replace(material, speech=[_synthetic_talker(rng), _synthetic_talker(rng)])
    if (lot := rng.random()) < ALONE + NOISY_TALK:
        call = _noisy_call(rng, material, blocks := SHORT_BLOCKS, alone=lot < ALONE)
    else:
        call = _call(rng, material, blocks := OPENING_BLOCKS if rng.random() < OPENINGS else CALL_BLOCKS)
    options = FILTERS[rng.integers(len(FILTERS))] if rng.random() < OTHER_FILTERS and call.rate <= 16_000 else {}
    names = "seen.error", "noise.power", "playback.echo_possible"
    canceller = EchoCanceller(call.rate, far_channels=call.far.ndim, **options)
    if {"unseen_losses", "packet_slips"} & set(call.troubles) and rng.random() < EXPECTED_SLIPS:
        Steering(canceller).expect_slips(round(PACKET_STEP_S * call.rate))
    steps, (features, error, floor, echo_possible) = analysed(canceller, call.far, call.mic, blocks, *names)
    meter, noise = BandMeter(call.rate, steps), call.noise - call.noise.mean()
    mic_power = rms(call.echo + call.voice + call.tones + noise) ** 2  # without any burst
    voice, tones, noise = (meter.power(part) / mic_power for part in (call.voice, call.tones, noise))
    powers = np.stack([*(np.array([error, floor]) / (meter.unit * mic_power)), noise, voice + tones], axis=1)
    arrays = {
        "features": as_codes(features),
        "echo_possible": echo_possible,
        "magnitudes": np.minimum(np.sqrt(powers), LOUDEST).astype(np.float16),
    }
    return [arrays | talk_targets(voice, voice + tones, meter.widths)]


def _synthetic_talker(rng: np.random.Generator) -> Recording:
    """A new one each time, so that none is among those of the tests."""
    return Recording(formants.synthetic_speech(10, seed=int(rng.integers(2**20, 2**62))), formants.RATE)


def _call(rng: np.random.Generator, material: Material, blocks: int) -> Call:
    options, troubles = {"rate": choose(rng, RATES)}, {}
    if rng.random() < HARSH:
        options |= {"harshness": 2.5, "good_device": False}
    if blocks == OPENING_BLOCKS and rng.random() < 0.35:
        options["talk"] = "interruption"
    elif rng.random() < SYLLABLES:
        options |= {"talk": "syllables", "far_end": "monologue", "voice_db": rng.uniform(-8, 6)}
        troubles = {"distortion": 0.6}
    if rng.random() < PROCESSED:
        options["good_device"], troubles = False, PROCESSED_TROUBLES
        if rng.random() < 0.25:
            options["talk"] = "none"
    elif rng.random() < LINES:
        options["rate"], troubles = int(rng.choice([8000, 8000, 16_000])), LINE_TROUBLES
        if rng.random() < UNSTAMPED:
            options |= {"delay_ms": rng.uniform(300, 1200), "good_device": bool(rng.random() < 0.7), "harshness": 1}
            troubles = troubles | {"unseen_losses": 1}
    if rng.random() < NOISE_STARTS:
        troubles = troubles | {"noise_starts": 0.9, "noise_surges": 0.3}
    options |= {"far_channels": 2 if rng.random() < 0.03 else 1, "troubles": CALL_TROUBLES | troubles}
    return draw(rng, material, blocks, **options)


def _noisy_call(rng: np.random.Generator, material: Material, blocks: int, *, alone: bool) -> Call:
    """Most are noisier than any call of the simulator's own. Of those with no echo, some are as good as clean."""
    options = {"talk": choose(rng, TALKS), "harshness": float(not alone and rng.random() < 0.5)}
    options |= {"troubles": ALONE_TROUBLES, "far_end": "none"} if alone else {"troubles": ROOM_TROUBLES}
    options["rate"] = 8000 if rng.random() < 0.05 else choose(rng, RATES)
    call = draw(rng, material, blocks, noise_db=rng.uniform(-95, -45), **options)
    snr_db = rng.uniform(25, 75) if alone and rng.random() < 0.15 else rng.uniform(-5, 20)
    noise = call.noise - call.noise.mean()
    noise *= active_rms(call.voice + call.tones) / rms(noise) / gain(snr_db)
    return replace(call, noise=noise, mic=call.mic - call.noise + noise)


def loss(terms: Tensor, voice_logits: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    error, floor, noise, signal = (row.float().square() + INAUDIBLE for row in batch["magnitudes"].unbind(2))
    shares = torch.where(batch["echo_possible"][..., None], terms[:, :, 0].sigmoid().square(), 1.0)
    out = torch.lerp(torch.minimum(floor, error), error, shares)  # the room's noise is kept or put back
    voice, wanted = (torch.minimum(power, 1.5 * error) for power in (signal, signal + noise))
    widths = batch["widths"][0].float()
    share = (signal * widths).sum(dim=2) / (error * widths).sum(dim=2)
    talk = _misjudged_talk(voice_logits, batch["talking"], share)
    got, tolerated = torch.stack([out, out.detach().clamp(voice, wanted)]) @ FROM_BANDS.beside(out)
    disturbed = disturbance(got, tolerated, batch["voice_power"][0], batch["talking"])
    return sound_terms(out, voice, wanted, error, LEFTOVER, batch) | {"disturbance": disturbed, "voice": talk}


def _misjudged_talk(logits: Tensor, talking: Tensor, share: Tensor) -> Tensor:
    """A voice counts less where it is a small `share` of the sound, or any unclear sound would be taken for one."""
    weight = torch.where(talking > 0, (share / CLEAR_SHARE).clamp(LEAST_TALK_WEIGHT, 1), 1.0)
    return binary_cross_entropy_with_logits(logits, talking, weight)
