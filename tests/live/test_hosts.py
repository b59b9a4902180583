"""What Windows and macOS need of a stream, with a stand-in for PortAudio."""

import ctypes
import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aec.errors import RunError
from aec.live import SoundCard
from aec.live.devices import card, portaudio
from aec.live.devices.device import Listing, fold
from aec.live.devices.windows import WASAPI
from aec.live.engine import status
from tests.systems import windows_only


class PortAudioError(Exception):
    def __str__(self):
        return f"{self.args[0]}: {self.args[2][2]!r}"


@pytest.fixture
def library(monkeypatch):
    def opened(**options):
        library.options = options
        return SimpleNamespace(latency=options["latency"], start=lambda: None)

    library = SimpleNamespace(PortAudioError=PortAudioError, WasapiSettings=dict, OutputStream=opened)
    monkeypatch.setattr(card, "sounddevice", lambda: library)
    monkeypatch.setattr(card, "hurry", lambda **_: None)
    return library


def speaker(host):
    return SoundCard(output=Listing(number=0, name="Out", detail=host, inputs=0, outputs=2, rate=48_000), rate=48_000)


@pytest.mark.parametrize(("host", "gaps"), [(WASAPI, [False, False, False, True, False]), ("MME", [False] * 5)])
def test_wasapi_flags_no_gap_so_a_late_callback_counts_as_one(library, monkeypatch, host, gaps):
    found = []
    monkeypatch.setattr(card, "perf_counter", iter([0, 0.01, 0.035, 0.08, 0.081]).__next__)
    speaker(host).connect(lambda heard, to_play, glitch: found.append(glitch), inputs=0, outputs=1)
    for _ in gaps:
        library.options["callback"](np.zeros((480, 1)), 480, None, False)
    assert found == gaps


def test_core_audio_is_asked_for_one_block_and_for_more_when_that_breaks_up():
    lean = speaker("Core Audio")
    assert (lean.latencies_s, lean.with_more_slack("output").latencies_s) == ((0.01, 0.01), (0.02, 0.02))


def test_the_hosts_own_words_are_in_an_error(library):
    def refuse(**_):
        raise PortAudioError("Unanticipated host error", -9999, (2, -1, "AUDCLNT_E_DEVICE_IN_USE"))

    library.OutputStream = refuse
    with pytest.raises(RunError, match="AUDCLNT_E_DEVICE_IN_USE"):
        speaker(WASAPI).connect(print, inputs=0, outputs=1)


@windows_only
def test_portaudio_is_called_on_a_thread_that_has_joined_com():
    already_started = 1
    assert portaudio.or_abandon(5, lambda: ctypes.windll.ole32.CoInitializeEx(None, 0)) == already_started


@given(channels=st.integers(2, 16))
def test_a_loopback_keeps_the_front_channels_apart_and_drops_none(channels):
    mix = fold(channels, 2)
    assert np.array_equal(mix[:2], np.eye(2)) and np.array_equal(mix.sum(axis=1), np.ones(channels))


@pytest.mark.parametrize(
    ("system", "ending"),
    [("linux", "wrong device?"), ("darwin", "Privacy & Security?"), ("win32", "privacy settings?")],
)
def test_a_silent_microphone_is_blamed_only_on_settings_that_the_system_has(monkeypatch, system, ending):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        warning = runpy.run_path(status.__file__)["MIC_SILENT"]
    assert warning.endswith(ending)
