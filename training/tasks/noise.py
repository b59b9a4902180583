"""The noise network learns from a voice in a noisy room. It is to keep any human sound, and a keypad's tones."""

import numpy as np
import torch
from torch import Tensor

from aec.canceller.common.framing import choose_framing
from aec.canceller.common.units import blocks_in
from aec.canceller.suppress import noise_features
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.network import STRIDE
from aec.canceller.trace import trace
from aec.settings import Settings
from aec.simulate import Material
from aec.simulate.dsp import Signal, at_level, gain, rms
from training import listening
from training.bands import FEATURE_STEP, BandMeter, as_codes, talk_targets
from training.disturbance import disturbance
from training.features import of_band_powers
from training.loss import INAUDIBLE, sound_terms
from training.tasks.drawing import choose, draw

SIZES = {"band_features": noise_features.BAND_FEATURES, "whole_features": noise_features.FEATURES - BANDS}
SIZES |= {"hidden": 192, "stages": 2, "terms": 1 + noise_features.CHANGES}
BLOCKS = blocks_in(11.52)
RATES = {16_000: 0.86, 48_000: 0.08, 32_000: 0.01, 8_000: 0.05}
TALKS = {"monologue": 0.72, "turns": 0.2, "words": 0.08}
TALKS_UNDER_ECHO = {"monologue": 0.45, "turns": 0.15, "words": 0.4}
TROUBLES = {"whisper": 0.04, "laugh": 0.04, "scream": 0.04, "held_notes": 0.04, "keypad": 0.06}
TROUBLES |= {"talker_turns_away": 0.1, "distant_talker": 0.25, "telephone_band": 0.03}
TROUBLES |= {"room_noise": 1, "noise_starts": 0.15, "noise_surges": 0.1}

UNDER_ECHO = 0.55  # of the examples are what the echo network has passed; what is left of a word is still no noise
NEARLY_CLEAN = 0.1  # of the others' mixes

LEFTOVER = 5.0, 1.0
WEIGHTS = {"loudness": 1, "fidelity": 0.004, "envelopes": 0.2, "words": 0.035, "disturbance": 0.12}


def example(rng: np.random.Generator, material: Material) -> list[dict[str, np.ndarray]]:
    """A call with echo; or, at the same cost, each of two voices in each of two noises."""
    rate = choose(rng, RATES)
    if rng.random() < UNDER_ECHO:
        return [_under_echo(rng, material, rate)]
    voices, noises = zip(*(_voice_and_noise(rng, material, rate) for _ in range(2)), strict=True)
    return [_mixed(rng, voice, noise, rate) for noise in noises for voice in voices]


def _voice_and_noise(rng: np.random.Generator, material: Material, rate: int) -> tuple[Signal, Signal]:
    options = {"far_end": "none", "talk": choose(rng, TALKS), "voice_db": 0, "noise_db": rng.uniform(-95, -50)}
    call = draw(rng, material, BLOCKS, rate=rate, harshness=0, troubles=TROUBLES, **options)
    return at_level(call.voice + call.tones), at_level(call.noise)


def _mixed(rng: np.random.Generator, voice: Signal, noise: Signal, rate: int) -> dict[str, np.ndarray]:
    snr_db = rng.uniform(25, 70) if rng.random() < NEARLY_CLEAN else rng.uniform(-5, 20)
    noise = np.roll(noise, rng.integers(len(noise)) * rng.integers(2))
    voice = _tilted(rng, voice)
    return _measured(voice, voice + _tilted(rng, noise) * gain(-snr_db), rate)


def _under_echo(rng: np.random.Generator, material: Material, rate: int) -> dict[str, np.ndarray]:
    options = {"talk": choose(rng, TALKS_UNDER_ECHO), "echo_path": "room", "far_end": "monologue"}
    if options["talk"] == "words":
        options |= {"voice_db": rng.uniform(-14, 0), "troubles": {"glitch": 0}}
    else:
        options |= {"harshness": float(rng.random() < 0.4), "troubles": {"glitch": 0, "room_noise": 0.9}}
    call = draw(rng, material, BLOCKS + 2, rate=rate, **options)
    inner = "plan.gains", "plan.fill", "analysis.seen.error", "scalars.voice", "analysis.playback.echo_possible"
    names = "buffers.out_block", *(f"suppressor.{name}" for name in inner)
    traced = trace(mic=call.mic, far=call.far, sample_rate=rate, names=names)
    blocks, gains, fill, error, likely, echo_possible = traced.signals.values()
    out = blocks.ravel()[blocks.shape[1] + choose_framing(Settings(sample_rate=rate)).lookahead :]
    out, voice = out - out.mean(), (call.voice + call.tones)[: len(out)]
    level = max(rms(voice), rms(out)) + 1e-9
    inputs = (gains**2 * error + fill**2)[:BLOCKS], gains, likely * echo_possible
    return _measured(voice / level, out / level, rate, inputs)


def _measured(voice: Signal, sound: Signal, rate: int, inputs: tuple[np.ndarray, ...] = ()) -> dict[str, np.ndarray]:
    """`inputs` are those of `of_band_powers`, if there was an echo."""
    meter = BandMeter(rate, np.arange(BLOCKS))
    spectra, spoken = meter.spectra(sound), meter.power(voice).reshape(-1, STRIDE, BANDS)
    mixed = meter.cross(spectra, spectra)
    features, changes = map(as_codes, of_band_powers(*inputs or (mixed, np.ones_like(mixed), np.zeros(BLOCKS))))
    arrays = {"features": features, "changes": changes, "mixed": mixed.reshape(spoken.shape), "voice": spoken}
    arrays |= {"spectra": listening.for_each_step(spectra, meter), "heard": listening.heard(voice, meter, len(spoken))}
    return arrays | talk_targets(spoken[:, 0], spoken[:, 0], meter.widths)


def _tilted(rng: np.random.Generator, sound: Signal) -> Signal:
    """With a few dB of tilt or ripple."""
    return sound + rng.uniform(-0.4, 0.4) * np.roll(sound, rng.integers(1, 6))


def loss(terms: Tensor, _: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    followed = terms[:, :, 0] + FEATURE_STEP * (terms[:, :, 1:] * batch["changes"]).sum(dim=2)
    gains = torch.stack([terms[:, :, 0], followed], dim=2).sigmoid()
    heard = listening.heard_through(gains, batch["spectra"])
    disturbed = disturbance(heard, batch["heard"][: len(heard)], batch["voice_power"][0], batch["talking"])
    gains, mixed, voice = map(_in_one_block, (gains, batch["mixed"], batch["voice"]))
    mixed = mixed + INAUDIBLE
    out, voice = gains.square() * mixed + INAUDIBLE, torch.minimum(voice + INAUDIBLE, 1.5 * mixed)
    return sound_terms(out, voice, voice, mixed, LEFTOVER, batch) | {"disturbance": disturbed}


def _in_one_block(values: Tensor) -> Tensor:
    """Half of the streams are scored in the block of each step, and the others in the block after it."""
    half = values.shape[1] // 2
    return torch.cat([values[:, :half, 0], values[:, half:, 1]], dim=1)
