import dataclasses
import errno
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from aec.errors import InputError, RunError
from aec.files import AudioFile, check_destination, open_audio, replacing, write_audio
from tests.systems import WINDOWS, needs_links, posix_only, windows_only

MIC = AudioFile(Path("mic.wav"), rate=16_000, channels=1, frames=20_000, subtype="PCM_16")
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (MIC.frames, 1)).astype(np.float32)


def written(path, signal=NOISE, **like):
    with write_audio(path, like=dataclasses.replace(MIC, **like)) as writer:
        writer.write(signal)
    return open_audio(path)


@pytest.mark.parametrize(
    ("source", "name", "expected"),
    [
        *[(kept, "out.wav", kept) for kept in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")],
        ("PCM_24", "OUT.FLAC", "PCM_24"),
        ("FLOAT", "out.flac", "PCM_24"),
        ("PCM_U8", "out.flac", "PCM_S8"),
        ("ULAW", "out.flac", "PCM_16"),
        ("MP3", "out.wav", "PCM_16"),
        ("VORBIS", "out.wav", "PCM_16"),
        ("IMA_ADPCM", "out.wav", "PCM_16"),
        ("PCM_16", "out.ogg", "VORBIS"),
        ("PCM_16", "out.opus", "OPUS"),
        ("PCM_16", "out.mp3", "MP3"),
        ("PCM_16", "out.m4a", "AAC"),
    ],
)
def test_the_output_keeps_length_and_the_nearest_depth(tmp_path, source, name, expected):
    out = written(tmp_path / name, subtype=source)
    assert (out.subtype, out.frames) == (expected, MIC.frames)


@settings(max_examples=60)
@given(
    signal=arrays(np.float32, (50, 1), elements=st.floats(-4, 4, width=32)),
    depth=st.sampled_from([("PCM_U8", 2**-7), ("PCM_16", 2**-15), ("PCM_32", 2**-23), ("ULAW", 0.03), ("ALAW", 0.03)]),
)
def test_integer_formats_clip_and_never_wrap(tmp_path_factory, signal, depth):
    out = written(tmp_path_factory.getbasetemp() / "clipped.wav", signal, subtype=depth[0])
    assert np.abs(out.read() - np.clip(signal, -1, 1)).max() <= depth[1]


def test_clipping_is_reported_and_float_needs_none(tmp_path, caplog):
    loud = np.array([[0.5], [1.5], [-1.0], [-2.0]], np.float32)
    assert np.array_equal(written(tmp_path / "float.wav", loud, subtype="FLOAT").read(), loud)
    assert not caplog.messages
    written(tmp_path / "pcm.wav", loud)
    assert "clipped at full scale in 2 " in caplog.text


def test_near_silence_is_written_as_silence(tmp_path):
    assert not written(tmp_path / "out.wav", NOISE * 1e-6).read().any()


def test_a_wav_past_4_gib_becomes_rf64(tmp_path):
    written(tmp_path / "out.wav", frames=2**31)
    assert soundfile.info(tmp_path / "out.wav").format == "RF64"


@pytest.mark.parametrize(
    ("name", "like"),
    [
        ("out", {}),
        ("out.m4a", {"rate": 192_000}),
        ("out.m4a", {"channels": 3}),
        ("out.mp3", {"rate": 96_000}),
        ("out.flac", {"channels": 9}),
        ("out.aif", {"frames": 2**31}),
    ],
)
def test_a_format_that_cannot_hold_the_audio_is_refused(tmp_path, name, like):
    with pytest.raises(InputError, match=r"\.wav"):
        written(tmp_path / name, **like)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out.wav", "out.flac", "out.ogg", "out.mp3", "out.m4a"])
@pytest.mark.parametrize("missing_bytes", [10, 3_000])
def test_running_out_of_room_keeps_the_older_file(tmp_path, name, missing_bytes):
    resource = pytest.importorskip("resource", reason="Windows has no limit on a file's size")
    older = written(tmp_path / name).path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(older) - missing_bytes, limits[1]))
    try:
        with pytest.raises(RunError, match="too large"):
            written(tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [older]


def test_an_interrupted_run_keeps_the_older_file(tmp_path):
    (tmp_path / "out.wav").write_text("older")
    with pytest.raises(KeyboardInterrupt), write_audio(tmp_path / "out.wav", like=MIC) as writer:
        writer.write(NOISE)
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


@posix_only("permission bits")
def test_replacing_keeps_links_and_permissions(tmp_path):
    (tmp_path / "private.txt").touch(0o600)
    (tmp_path / "link.txt").symlink_to("private.txt")
    with replacing(tmp_path / "link.txt") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "private.txt").read_text() == "new"
    assert (tmp_path / "private.txt").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("link", [pytest.param(os.symlink, marks=needs_links), os.link])
def test_an_input_is_never_overwritten_under_another_name(tmp_path, link):
    (tmp_path / "mic.wav").touch()
    link(tmp_path / "mic.wav", tmp_path / "out.wav")
    with pytest.raises(InputError, match="inputs"):
        check_destination(tmp_path / "out.wav", inputs=[tmp_path / "mic.wav"], force=True)


def test_an_existing_output_needs_force(tmp_path):
    (tmp_path / "out.wav").touch()
    with pytest.raises(InputError, match="use force=True to replace"):
        check_destination(tmp_path / "out.wav")
    check_destination(tmp_path / "out.wav", force=True)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("nowhere/out.wav", "no folder"), ("folder", "a folder"), ("x" * 300, "cannot write" if WINDOWS else "too long")],
)
def test_an_unwritable_place_is_refused_even_with_force(tmp_path, name, reason):
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match=reason):
        check_destination(tmp_path / name, force=True)


@posix_only("pipes among its files")
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular"):
        check_destination(tmp_path / "pipe", force=True)


@pytest.mark.parametrize(("rate", "channels"), [(8_000, 1), (44_100, 2), (96_000, 1)])
def test_an_m4a_keeps_length_timing_and_channels(tmp_path, rate, channels):
    tones = np.sin(np.arange(rate + 7)[:, None] * [0.05, 0.13][:channels], dtype=np.float32) / 2
    assert np.std(written(tmp_path / "out.m4a", tones, rate=rate, channels=channels).read() - tones) < 0.02


def test_opus_takes_any_rate(tmp_path):
    tone = np.sin(2 * np.pi * 440 * np.arange(48_000)[:, None] / [44_100, 48_000]).astype(np.float32) / 2
    out = written(tmp_path / "out.opus", tone[:44_100, :1], rate=44_100)
    assert (out.rate, out.frames) == (48_000, 48_000) and np.std(out.read() - tone[:, 1:]) < 0.03


@pytest.mark.parametrize("name", ["out.ogg", "out.opus"])
@pytest.mark.parametrize("channels", range(3, 9))
def test_each_surround_channel_keeps_its_place(tmp_path, name, channels):
    hertz = 30 + 10 * np.arange(channels)  # low enough for the subwoofer's channel
    tones = np.sin(2 * np.pi * hertz * np.arange(48_000)[:, None] / 48_000).astype(np.float32) / 4
    out = written(tmp_path / name, tones, rate=48_000, channels=channels).read()
    assert np.array_equal(np.abs(np.fft.rfft(out, 48_000, axis=0)).argmax(axis=0), hertz)


def test_a_file_that_appears_meanwhile_stays_and_so_does_the_result(tmp_path):
    with pytest.raises(RunError, match=r"appeared.*out-2\.txt"), replacing(tmp_path / "out.txt", force=False) as ours:
        ours.write_text("ours")
        (tmp_path / "out.txt").write_text("theirs")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.txt": "theirs", "out-2.txt": "ours"}


def test_a_result_whose_place_is_held_is_kept_beside_it(tmp_path, monkeypatch):
    def held_open(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "replace", held_open)
    (tmp_path / "out-2.wav").write_text("older")
    with pytest.raises(RunError, match=r"access is denied.*out-3\.wav"):
        written(tmp_path / "out.wav")
    assert open_audio(tmp_path / "out-3.wav").frames == MIC.frames


@windows_only
def test_a_player_that_holds_the_older_file_costs_no_result(tmp_path):
    with written(tmp_path / "out.wav", NOISE[:100]).path.open("rb"), pytest.raises(RunError, match=r"out-2\.wav"):
        written(tmp_path / "out.wav")
    assert [open_audio(tmp_path / name).frames for name in ("out.wav", "out-2.wav")] == [100, MIC.frames]


@windows_only
def test_a_name_that_windows_refuses_is_refused_before_the_work(tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        check_destination(tmp_path / "who is this?.wav")


def test_a_folder_that_refuses_files_is_asked_once(tmp_path, monkeypatch):
    asked = []

    def refuse(path, *_):
        asked.append(path)
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(os, "open", refuse)
    with pytest.raises(InputError, match="access is denied"):
        check_destination(tmp_path / "out.wav")
    assert len(asked) == 1


def test_a_writer_that_is_only_just_starting_is_not_taken_for_a_killed_one(tmp_path):
    lock = tmp_path / ".aec-0123456789ab.flac.lock"
    lock.touch()
    with replacing(tmp_path / "other.wav") as temporary:
        temporary.write_bytes(b"result")
    assert lock.exists()
