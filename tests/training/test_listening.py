"""The listener's model by which both networks are scored."""

import importlib.util

import numpy as np
import pytest

from tests.signals import noise, speech
from tests.systems import require

require(importlib.util.find_spec("torch"), "the train extra")

import torch  # noqa: E402

from training import listening  # noqa: E402
from training.bands import BandMeter, talk_targets  # noqa: E402
from training.disturbance import disturbance  # noqa: E402

RATE, STEPS = 16_000, 144
VOICE = (10 * speech(3)).astype(np.float32)


def meter_for(rate):
    return BandMeter(rate, np.arange(2 * STEPS))


def heard_through(gains, sound, rate=RATE):
    spectra = torch.from_numpy(listening.for_each_step(meter_for(rate).spectra(sound), meter_for(rate)))
    return listening.heard_through(torch.ones(STEPS, 1, 2, 64) * gains, spectra[:, None])


def disturbed(gains, sound):
    powers = meter_for(RATE).power(VOICE)[::2]
    targets = talk_targets(powers, powers, meter_for(RATE).widths)
    level, talking = (torch.from_numpy(targets[name])[:, None] for name in ("voice_power", "talking"))
    return disturbance(heard_through(gains, sound), heard_through(1, VOICE), level[0], talking).item()


@pytest.mark.parametrize("rate", [8_000, 16_000, 48_000])
def test_at_a_gain_of_one_a_sound_is_heard_as_it_is(rate):
    sound = noise(3, rate).astype(np.float32)
    through = heard_through(1, sound, rate)[:, 0].numpy()
    assert np.abs(through - listening.heard(sound, meter_for(rate), STEPS - 2)).sum() < 0.02 * through.sum()


def test_more_noise_disturbs_more():
    hiss = noise(3, level_db=0).astype(np.float32) * VOICE.std()
    scores = [disturbed(1, VOICE + level * hiss) for level in (0, 0.01, 0.1, 1)]
    assert scores == sorted(scores) and scores[0] < 0.05 and scores[-1] > 2


def test_gains_that_flutter_disturb_more_than_steady_ones():
    flutter = torch.rand(STEPS, 1, 1, 64, generator=torch.Generator().manual_seed(0))
    assert disturbed(flutter, VOICE) > 10 * disturbed(0.5, VOICE)
