import tracemalloc

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from aec import InputError
from aec.simulate import PLAIN, TROUBLES, Material, Recording, call, draw_call, draw_stretches
from aec.simulate.dsp import active_rms, convolve
from tests.signals import noise, ratio_db, room, speech

RATE = 16_000
SPEECH = [Recording(speech(5, seed=seed), RATE) for seed in range(2)]
SHORT = [Recording(noise(0.01, 44_100), 44_100)]
MATERIALS = [
    Material(speech=SPEECH),
    Material(speech=SPEECH[:1], noise=SHORT, music=SHORT, effects=SHORT, rooms=SHORT, loudspeakers=SHORT),
]


def plain(seed=0, material=MATERIALS[0], **options):
    return draw_call(seed, material, **PLAIN | options)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**63),
    material=st.sampled_from(MATERIALS),
    seconds=st.floats(1, 2),
    rate=st.sampled_from([8_000, 11_025, 16_000, 48_000]),
    far_channels=st.integers(1, 2),
    as_recorded=st.booleans(),
    troubles=st.dictionaries(st.sampled_from(sorted(TROUBLES)), st.just(1)),
)
def test_the_parts_of_any_call_add_up_to_its_mic(seed, material, troubles, **options):
    drawn = draw_call(seed, material, troubles=troubles | {"glitch": 0}, **options)
    for signal in drawn.far, drawn.mic, drawn.echo, drawn.voice, drawn.tones, drawn.noise:
        assert signal.dtype == np.float32 and len(signal) == round(options["seconds"] * options["rate"])
        assert np.isfinite(signal).all()
    assert max(np.abs(drawn.far).max(), np.abs(drawn.mic).max()) < 1
    np.testing.assert_allclose(drawn.echo + drawn.voice + drawn.tones + drawn.noise, drawn.mic, atol=1e-5)


@pytest.mark.parametrize("name", TROUBLES)
def test_each_trouble_changes_the_mic_and_the_same_seed_gives_the_same_call(name):
    options = {"seconds": 5, "talk": "monologue", "far_end": "prompts", "noise_db": -20}
    clean, troubled, again = (plain(troubles={name: share}, **options) for share in (0, 1, 1))
    assert (clean.troubles, troubled.troubles) == ((), (name,))
    assert not np.allclose([clean.far, clean.mic], [troubled.far, troubled.mic], atol=1e-5)
    assert np.array_equal(troubled.mic, again.mic)
    if TROUBLES[name].stage not in ("far", "conversation", "samples"):
        assert np.array_equal(clean.far, troubled.far)


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ({"delay_ms": 20}, ["far_end", "echo_path"]),
        ({"drift_ppm": 50}, ["far_end", "echo_path"]),
        ({"troubles": {"whisper": 1}}, ["talk"]),
    ],
)
def test_a_random_call_is_not_drawn_without_what_an_option_needs(options, kinds):
    def drawn(**asked):
        calls = [draw_call(seed, MATERIALS[0], seconds=1, rate=8000, harshness=0, **asked) for seed in range(30)]
        return {each.truth[kind] for each in calls for kind in kinds}

    assert "none" in drawn() and "none" not in drawn(**options)


def test_the_levels_are_those_of_the_truth():
    drawn = plain(voice_db=-7, noise_db=-30)
    levels_db = [20 * np.log10(active_rms(part) / active_rms(drawn.echo)) for part in (drawn.voice, drawn.noise)]
    assert levels_db == pytest.approx([-7, -30], abs=0.3)


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_double_talk_is_the_share_of_the_far_ends_talk_that_is_talked_over(share):
    drawn = plain(seconds=40, double_talk=share)
    far, voice = (np.abs(signal).reshape(-1, RATE // 4).max(axis=1) > 1e-2 for signal in (drawn.echo, drawn.voice))
    assert voice[far].mean() == pytest.approx(share, abs=0.12) and voice[~far].mean() > 0.5


def test_a_users_room_is_used_as_it_is():
    response = room(delay_ms=1)
    material = Material(speech=SPEECH, rooms=[Recording(response, RATE)])
    drawn = plain(material=material, as_recorded=True, delay_ms=1)
    expected = convolve(drawn.far, response)
    assert ratio_db(drawn.echo, drawn.echo - expected * drawn.echo.std() / expected.std()) > 60


@pytest.mark.slow
@pytest.mark.parametrize("ppm", [-77.7, 300])
def test_a_long_call_keeps_its_room_and_its_clocks_from_stretch_to_stretch(monkeypatch, ppm):
    monkeypatch.setattr(call, "STRETCH_S", 15)
    response = room(delay_ms=1)
    material = Material(speech=SPEECH, rooms=[Recording(response, RATE)])
    drawn = plain(material=material, as_recorded=True, seconds=60, delay_ms=301, drift_ppm=ppm, talk="none")
    heard = soxr.resample(convolve(drawn.far, np.pad(response, (300 * 16, 0))), RATE, RATE * (1 + ppm / 1e6), "MQ")
    echo, expected = drawn.echo[: 59 * RATE], heard[: 59 * RATE]
    assert ratio_db(echo, echo - expected * echo.std() / expected.std()) > 40


@pytest.mark.slow
def test_memory_does_not_grow_with_the_length(monkeypatch):
    monkeypatch.setattr(call, "STRETCH_S", 10)

    def peak(seconds):
        tracemalloc.start()
        frames = sum(len(stretch.mic) for stretch in draw_stretches(0, MATERIALS[0], seconds=seconds, **PLAIN))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert frames == seconds * RATE
        return most

    assert peak(300) < 1.2 * peak(30)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"delay": 3}, "no setting"),
        ({"delay_ms": -1}, "delay_ms"),
        ({"talk": "chat"}, "replies"),
        ({"troubles": {"gremlins": 1}}, "bass_enhancer"),
        ({"drift_ppm": 50, "troubles": {"drift": 0}}, "left out"),
        ({"seconds": float("nan")}, "seconds"),
        ({"path_change_s": 17}, "0 to 16"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        draw_call(0, **options)
