"""`aec check`: its verdicts on synthetic rooms, and a whole run on a sound server."""

import json

import numpy as np
import pytest
import soundfile
import soxr

import aec
from aec.live.check import trial, verdict
from aec.live.engine.status import MIC_SILENT
from tests.live.servers import ROOT, in_some_try
from tests.signals import echo, noise, ratio_db, room

RATE = 16_000
FAR = trial.voice(RATE)
ECHO, HISS = echo(FAR, room(RATE)), noise(trial.LENGTH_S, RATE, level_db=-70)
SPEAKING = np.arange(len(FAR)) >= trial.STARTS_S["speak"] * RATE
PLAYING = np.arange(len(FAR)) < trial.STARTS_S["go on"] * RATE


def talker(seconds):
    sound = soundfile.read(ROOT / "recordings/near.flac", dtype="float32")[0]
    frames = sound[: len(sound) // 1600 * 1600].reshape(-1, 1600)
    sound = np.resize(frames[frames.std(axis=1) > 0.01 * sound.std()], round(seconds * RATE))
    return 0.05 * sound / sound.std()


VOICE = talker(trial.LENGTH_S) * SPEAKING


def gated(sound):
    frames = sound.reshape(-1, 160)
    return (frames * (frames.std(axis=1, keepdims=True) > 0.015)).ravel()


@pytest.mark.parametrize(
    ("mic", "problems"),
    [
        (ECHO + VOICE + HISS, []),
        (ECHO + VOICE, []),
        (VOICE + HISS, []),
        (np.clip(12 * (ECHO + VOICE), -1, 1), [verdict.CLIPPING]),
        (0.05 * (ECHO + VOICE + HISS), [verdict.TOO_QUIET]),
        (ECHO + HISS, [verdict.NO_VOICE]),
        (0 * HISS, [MIC_SILENT]),
        (gated(ECHO + VOICE + HISS), [verdict.GATING]),
        ((ECHO + VOICE + HISS) * np.where(PLAYING, 0.03, 1), [verdict.DUCKING]),
        (ECHO + VOICE + 50 * HISS, [verdict.NOISY]),
    ],
    ids=["good", "dry", "headphones", "clipping", "quiet", "no voice", "muted", "gate", "half-duplex", "noisy"],
)
def test_the_verdict_names_what_is_wrong(mic, problems):
    found = verdict.judge(trial.listen_to(aec.EchoCanceller(RATE), mic=mic.astype(np.float32), far=FAR))
    assert found.problems[:1] == problems


def test_a_voice_in_the_quiet_step_is_not_taken_for_echo():
    mic = (ECHO + talker(trial.LENGTH_S) + HISS).astype(np.float32)
    found = verdict.judge(trial.listen_to(aec.EchoCanceller(RATE), mic=mic, far=FAR))
    assert found.problems == [verdict.NOT_QUIET] and found.echo_removed_db is None


def test_the_advice_for_noise_that_comes_and_goes_is_one_that_helps():
    gusts = 50 * HISS * np.sin(2 * np.pi * np.arange(len(FAR)) / RATE) ** 2
    mic = (ECHO + VOICE + HISS + gusts).astype(np.float32)
    before, after = (
        verdict.judge(trial.listen_to(aec.EchoCanceller(RATE, denoise=denoise), mic=mic, far=FAR)).problems
        for denoise in (False, True)
    )
    assert before and all("--denoise" in advice for advice in before)
    assert not after


@pytest.mark.slow
def test_check_and_latency_reach_the_real_microphone_while_the_cleaned_one_is_the_default(pulse_room):
    desktop = pulse_room
    desktop.add_room()
    desktop.aec("call").running()
    desktop.set_default("source", "aec_microphone")
    voice = soxr.resample(talker(8.5), RATE, desktop.rate)

    def check(_):
        command = desktop.aec("check", "--json").says("speak over")
        desktop.play("air", voice)
        command.says("other side")
        with desktop.listen("speakers.monitor") as played:
            command.process.wait(120)
        result = json.loads(command.finish(command.process.returncode))
        assert "Checking mic and speakers" in command.messages
        assert set(result["problems"]) <= {verdict.GAPS}  # which it is right to report of a busy machine
        assert command.process.returncode == (not result["ok"]) == bool(result["problems"])
        assert result["echo_removed_db"] > 20
        assert abs(ratio_db(played.sound, voice)) < 4

    def latency(_):
        assert 40 < json.loads(desktop.aec("latency", "--sweeps", 3, "--json").finish())["delay_ms"] < 400

    assert in_some_try(check, 4) and in_some_try(latency)
