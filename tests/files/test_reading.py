import os
import re
import signal
import struct
import sys
import time
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from aec.errors import InputError
from aec.files import open_audio
from aec.files.decode.splice import Splice
from tests.files.pairs import RATE, muxed, saved, speech
from tests.signals import ratio_db
from tests.systems import posix_only, public_data

LAME_DELAY = 1_105
UPDATE_HEADER_NOW = 0x1060  # a command of libsndfile


def tone(seconds=3.0, rate=RATE):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(round(seconds * rate)) / rate)


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        *[("a.wav", {"subtype": subtype}, 1e-4) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")],
        *[("a.wav", {"subtype": subtype}, 0.01) for subtype in ("PCM_U8", "ULAW", "ALAW")],
        ("a.wav", {"format": "WAVEX"}, 1e-4),
        ("a.wav", {"format": "RF64"}, 1e-4),
        ("a.wav", {"endian": "BIG"}, 1e-4),
        ("a.wav", {"format": "FLAC"}, 1e-4),
        ("a.aiff", {}, 1e-4),
        ("a.flac", {}, 1e-4),
        ("a.ogg", {}, 0.02),
        ("a.mp3", {}, 0.02),
    ],
)
def test_every_encoding_gives_the_same_signal(tmp_path, capfd, name, options, tolerance):
    audio = open_audio(saved(tmp_path / name, tone(), **options))
    assert (audio.rate, audio.channels, audio.frames) == (RATE, 1, 3 * RATE)
    assert np.std(audio.read()[:, 0] - tone()) < tolerance
    assert capfd.readouterr().err == ""


def test_files_from_other_programs_are_read_whole():
    paths = sorted(public_data("formats").glob("*.wav"))
    assert paths
    for path in paths:
        assert np.array_equal(open_audio(path).read(), soundfile.read(path, dtype="float32", always_2d=True)[0])


@pytest.mark.parametrize("endian", ["LITTLE", "BIG"])
@pytest.mark.parametrize(("riff", "data"), [(0, 0), (36, 0), (8, 0), (1036, 1000), (2**32 - 1, 2**32 - 1)])
def test_a_wav_with_an_unfinished_header_is_read_to_its_end(tmp_path, endian, riff, data):
    path = saved(tmp_path / "a.wav", tone(), endian=endian)
    whole, content = open_audio(path).read(), bytearray(path.read_bytes())
    for position, size in ((4, riff), (40, data)):
        struct.pack_into("<I" if endian == "LITTLE" else ">I", content, position, size)
    path.write_bytes(content)
    assert np.array_equal(open_audio(path).read(), whole)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU"])
@pytest.mark.parametrize("subtype", ["PCM_24", "FLOAT"])
@pytest.mark.parametrize("announced", [0, 1001])
def test_a_recording_that_was_never_closed_is_read_whole(tmp_path, container, subtype, announced):
    path = tmp_path / "a"
    with soundfile.SoundFile(path, "w", RATE, 1, subtype, format=container) as recorder:
        recorder.write(tone()[:announced])
        soundfile._snd.sf_command(recorder._file, UPDATE_HEADER_NOW, soundfile._ffi.NULL, 0)
        recorder.write(tone()[announced:])
        assert np.allclose(open_audio(path).read()[:, 0], tone(), atol=1e-6)


def test_a_caf_of_unknown_length_is_read_whole(tmp_path):
    path = saved(tmp_path / "a.caf", tone())
    path.write_bytes(re.sub(b"data.{8}", b"data" + b"\xff" * 8, path.read_bytes(), count=1, flags=re.DOTALL))
    assert np.allclose(open_audio(path).read()[:, 0], tone(), atol=1e-4)


@pytest.mark.parametrize(("name", "header"), [("a.aiff", ">4sI"), ("a.caf", ">4sQ")])
def test_a_chunk_after_the_samples_is_not_taken_for_sound(tmp_path, name, header):
    path = saved(tmp_path / name, tone())
    path.write_bytes(path.read_bytes() + struct.pack(header, b"free", 4000) + bytes(4000))
    assert open_audio(path).frames == 3 * RATE


def loud_then_quiet(rate, channels):
    """As an MP3, its first frames are far larger than the rest."""
    noise = np.random.default_rng(1).uniform(-0.3, 0.3, (3 * rate, channels))
    return noise * (np.arange(3 * rate) < rate // 4)[:, None] + tone(rate=rate)[:, None] / 10


def without_first_frame(mp3):
    return mp3[mp3.index(mp3[:2], mp3.index(b"LAME") + 36) :]


@pytest.mark.slow
@pytest.mark.parametrize("rate", [8_000, 11_025, 16_000, 24_000, 32_000, 44_100, 48_000])
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("tag", [b"", b"ID3\4\0\0\0\0\1\0" + bytes(128)], ids=["bare", "tagged"])
def test_an_mp3_from_a_pipe_is_read_whole(tmp_path, capfd, rate, channels, tag):
    path = saved(tmp_path / "a.mp3", loud_then_quiet(rate, channels), rate)
    whole = open_audio(path).read()
    path.write_bytes(tag + without_first_frame(path.read_bytes()))  # which holds the Xing header
    piped = open_audio(path).read()
    assert 0 <= len(piped) - len(whole) < 3 * 1152
    assert np.allclose(piped[LAME_DELAY:][: len(whole)], whole, atol=1e-6)  # only the header tells of that delay
    assert capfd.readouterr().err == ""


def test_an_mp3_whose_encoder_was_killed_is_read_to_its_last_whole_frame(tmp_path):
    path = saved(tmp_path / "a.mp3", loud_then_quiet(RATE, 1))
    content = re.sub(b"(Xing.{4}).{8}", rb"\1" + bytes(8), path.read_bytes(), count=1, flags=re.DOTALL)
    path.write_bytes(content[:-10])
    assert open_audio(path).seconds == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(("name", "rate"), [("a.ogg", RATE), ("a.opus", RATE), ("a.mp3", RATE), ("a.mp3", 44_100)])
def test_files_joined_end_to_end_are_read_whole(tmp_path, name, rate):
    options = {"format": "OGG", "subtype": "OPUS"} if name == "a.opus" else {}
    first = saved(tmp_path / name, tone(), **options).read_bytes()
    path = saved(tmp_path / name, tone(rate=rate) / 2, rate, **options)
    path.write_bytes(first + path.read_bytes())
    sound = open_audio(path).read(rate=RATE)
    assert len(sound) / RATE == pytest.approx(6, abs=0.3)
    assert np.std(sound[4 * RATE : 5 * RATE]) == pytest.approx(np.std(tone()) / 2, rel=0.1)


def test_an_ogg_that_changes_its_rate_is_refused(tmp_path):
    first = saved(tmp_path / "a.ogg", tone()).read_bytes()
    path = saved(tmp_path / "a.ogg", tone(rate=8_000), 8_000)
    path.write_bytes(first + path.read_bytes())
    with pytest.raises(InputError, match="convert it"):
        open_audio(path)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_is_not_taken_for_the_end_of_a_mended_file(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.wav", tone(10))
    path.write_bytes(path.read_bytes()[:40] + bytes(4) + path.read_bytes()[44:])
    blocks, read = open_audio(path).blocks(), Splice.readinto
    next(blocks)

    def interrupted(splice, buffer):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        time.sleep(0.1)  # the file must stay open for this read
        return read(splice, buffer)

    monkeypatch.setattr(Splice, "readinto", interrupted)
    with pytest.raises(KeyboardInterrupt):
        list(blocks)


@pytest.mark.parametrize(
    "tag", [b"LIST" + struct.pack("<I", 4000) + bytes(4000), b"ID3\4" + b"\x7f" * 4000, b"APETAGEX" * 500, bytes(128)]
)
@pytest.mark.parametrize("frames", [1000, 1001])
def test_tags_after_the_samples_are_not_taken_for_sound(tmp_path, tag, frames):
    path = saved(tmp_path / "a.wav", tone()[:frames], subtype="PCM_24")
    path.write_bytes(path.read_bytes() + tag)
    assert len(open_audio(path).read()) == frames


def test_a_header_that_agrees_with_the_files_size_is_believed(tmp_path):
    path = saved(tmp_path / "a.wav", tone())
    content = bytearray(path.read_bytes() + bytes(4000))
    struct.pack_into("<I", content, 4, len(content) - 8)
    path.write_bytes(content)
    assert open_audio(path).frames == 3 * RATE


def test_a_flac_that_does_not_state_its_length_is_counted(tmp_path):
    path = saved(tmp_path / "a.flac", tone())
    content = bytearray(path.read_bytes())
    content[22:26] = bytes(4)
    path.write_bytes(content)
    assert open_audio(path).frames == len(open_audio(path).read()) == 3 * RATE


@settings(max_examples=25)
@given(
    frames=st.integers(1, 70_000),
    block=st.integers(100, 50_000),
    channels=st.integers(1, 3),
    rate=st.sampled_from([None, 8_000, 44_100]),
)
def test_the_block_length_does_not_change_what_is_read(tmp_path_factory, frames, block, channels, rate):
    noise = np.random.default_rng(frames).uniform(-0.5, 0.5, (frames, channels))
    audio = open_audio(saved(tmp_path_factory.mktemp("blocks") / "a.wav", noise))
    blocks, whole = list(audio.blocks(block, rate=rate)), audio.read(rate=rate)
    assert all(len(each) == block for each in blocks[:-1])
    assert np.array_equal(np.concatenate([whole[:0], *blocks]), whole)
    assert abs(len(whole) - frames * (rate or RATE) / RATE) <= 1


@pytest.mark.parametrize("rate", [8_000, 44_100, 192_000])
def test_resampling_keeps_the_timing(tmp_path, rate):
    resampled = open_audio(saved(tmp_path / "a.wav", tone(rate=rate), rate)).read(rate=RATE)
    assert np.allclose(resampled[500:-500, 0], tone()[500:-500], atol=1e-3)


def test_one_channel_can_be_picked(tmp_path):
    path = saved(tmp_path / "a.wav", np.stack([tone(), -tone()], axis=1))
    assert np.allclose(open_audio(path, channel=2).read(), -tone()[:, None], atol=1e-4)
    for channel in (0, 3):
        with pytest.raises(InputError, match=f"no channel {channel}"):
            open_audio(path, channel=channel)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: None, "no such file"),
        (Path.touch, "is empty"),
        (Path.mkdir, "a folder"),
        pytest.param(lambda path: os.mkfifo(path), "a pipe", marks=posix_only("pipes among its files")),
        (lambda path: path.write_text("minutes of the meeting"), "as audio"),
        (lambda path: path.write_bytes(b"RIFF\0\0\0\0WAVEfmt "), "as audio"),
        (lambda path: saved(path, np.empty(0)), "is empty"),
        (lambda path: saved(path, tone(), 4_000), "4000 Hz"),
        (lambda path: saved(path, tone(), 384_000), "384000 Hz"),
        (lambda path: saved(path, np.r_[tone(), np.nan], subtype="FLOAT"), "NaN .* 3.00 s"),
        (lambda path: saved(path, np.r_[np.inf, tone()], subtype="FLOAT"), "infinite .* 0.00 s"),
        (lambda path: saved(path, np.r_[tone(), 1e30], subtype="FLOAT"), "past full scale.* 3.00 s"),
    ],
)
def test_a_bad_file_is_refused_by_name_with_the_reason(tmp_path, make, reason):
    make(tmp_path / "bad.wav")
    with pytest.raises(InputError, match=f"bad.wav.*({reason})"):
        open_audio(tmp_path / "bad.wav").read()


@pytest.mark.slow
@pytest.mark.parametrize("container", ["WAV", "RF64", "AIFF", "CAF", "AU", "MP3", "OGG"])
@settings(max_examples=150)
@given(damage=st.dictionaries(st.integers(0, 63), st.integers(0, 255), max_size=4), length=st.integers(0, 9_000))
def test_a_damaged_header_is_read_or_refused_but_never_crashes(tmp_path_factory, container, damage, length):
    path = saved(tmp_path_factory.getbasetemp() / "damaged.wav", tone()[:2000], format=container)
    content = bytearray(path.read_bytes())
    for position, byte in damage.items():
        content[position] = byte
    path.write_bytes(content[:length])
    try:
        audio = open_audio(path)
        assert audio.read().shape == (audio.frames, audio.channels)
    except InputError as error:
        assert "damaged.wav" in str(error)


def test_a_file_that_is_only_named_mp3_is_not_called_missing(tmp_path):
    (tmp_path / "a.mp3").write_text("<html>Not found</html>" * 20)
    with pytest.raises(InputError, match=r"as audio|no samples"):
        open_audio(tmp_path / "a.mp3")


def test_a_hole_in_an_ogg_becomes_silence_and_a_warning(tmp_path, caplog):
    path = saved(tmp_path / "a.ogg", np.random.default_rng(1).uniform(-0.3, 0.3, 10 * RATE))
    whole, content = open_audio(path).read(), bytearray(path.read_bytes())
    content[20_000:20_100] = bytes(100)
    path.write_bytes(content)
    audio = open_audio(path)
    assert 0.2 < audio.missing_s < 2 and f"{audio.missing_s:.2f} s" in caplog.text
    assert np.allclose(audio.read()[8 * RATE : 9 * RATE], whole[8 * RATE : 9 * RATE], atol=1e-5)


@pytest.mark.parametrize("suffix", ["wav", "rf64", "w64", "aiff", "caf", "au", "flac", "mp3", "mp4", "mkv", "webm"])
def test_a_file_that_is_cut_off_says_how_much_is_missing(tmp_path, caplog, suffix):
    sound, path = np.random.default_rng(1).uniform(-0.3, 0.3, 8 * RATE), tmp_path / f"a.{suffix}"
    muxed(path, [sound]) if suffix in ("mp4", "mkv", "webm") else saved(path, sound)
    assert open_audio(path).missing_s == 0 and not caplog.text
    os.truncate(path, path.stat().st_size * 3 // 4)
    audio = open_audio(path)
    assert len(audio.read(rate=RATE)) / RATE == pytest.approx(6, abs=0.6)
    assert audio.seconds + audio.missing_s == pytest.approx(8, abs=0.1)
    assert f"{audio.missing_s:.2f} s of what its header promises is missing" in caplog.text


@pytest.mark.parametrize("size", [0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_wav_from_a_pipe_promises_nothing(tmp_path, size):
    path = saved(tmp_path / "a.wav", tone())
    path.write_bytes(path.read_bytes()[:40] + struct.pack("<I", size) + path.read_bytes()[44:])
    assert (open_audio(path).frames, open_audio(path).missing_s) == (3 * RATE, 0)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.m4a", "aac"), ("a.mp4", "aac"), ("a.mov", "pcm_s24be"), ("a.mkv", "flac"), ("a.webm", None)]
)
def test_what_recorders_save_is_read_in_time_whatever_its_name(tmp_path, name, codec):
    odd_name = os.fsdecode(b"http:caf\xe9.wav") if sys.platform == "linux" else "通話 café.wav"
    path = muxed(tmp_path / name, [tone()], codec=codec).rename(tmp_path / odd_name)
    sound = open_audio(path).read(rate=RATE)[:, 0]
    assert len(sound) == 3 * RATE and np.std(sound - tone()) < 0.02


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_track_is_chosen_among_the_audio_ones_and_starts_when_it_says(tmp_path, name):
    path = muxed(tmp_path / name, [tone(), tone() / 2], starts_s=[0, 1.5], codec="flac", video=True)
    first, second = (open_audio(path, track=track).read()[:, 0] for track in (1, 2))
    assert np.allclose(first, tone(), atol=1e-4)
    assert np.allclose(second, np.r_[np.zeros(3 * RATE // 2), tone() / 2], atol=1e-4)
    for track in None, 0, 3:
        with pytest.raises(InputError, match=r'1 \("Track 1", flac, mono\), 2 .* mic_track'):
            open_audio(path, track=track, role="mic")


def test_a_tag_in_an_old_encoding_is_no_obstacle(tmp_path):
    path = muxed(tmp_path / "a.mkv", [tone()], codec="flac")
    path.write_bytes(path.read_bytes().replace(b"Track 1", b"Caf\xe9  1"))
    assert open_audio(path).frames == 3 * RATE


@pytest.mark.parametrize("name", ["a.webm", "a.mkv", "a.mp4"])
def test_lost_packets_leave_holes_and_move_nothing(tmp_path, name):
    sound = speech(10)
    holed = open_audio(muxed(tmp_path / name, [sound], lost=lambda count: count % 20 == 7 and count < 100))
    assert holed.seconds == pytest.approx(10, abs=0.07)
    last = np.s_[8 * RATE : 9 * RATE]
    assert ratio_db(sound[last], holed.read(rate=RATE)[last, 0] - sound[last]) > 6


def test_time_stamps_that_only_jitter_make_no_holes(tmp_path):
    with av.open(muxed(tmp_path / "a.webm", [tone()])) as source, av.open(tmp_path / "b.webm", "w") as target:
        stream, rng = target.add_stream_from_template(source.streams.audio[0]), np.random.default_rng(0)
        for packet in (packet for packet in source.demux() if packet.size):
            packet.pts = packet.dts = packet.pts + int(rng.integers(16)) * (packet.pts > 0)
            packet.stream = stream
            target.mux(packet)
    steady, jittery = (open_audio(tmp_path / name).read()[: 2 * RATE] for name in ("a.webm", "b.webm"))
    assert np.array_equal(steady, jittery)


@pytest.mark.parametrize(("name", "codec"), [("a.m2ts", "ac3"), ("a.mpg", "mp2"), ("a.ac3", "ac3")])
def test_broadcast_and_disc_formats_are_read(tmp_path, name, codec):
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.float32([tone(rate=48_000)]), "flt", "mono")
        frame.rate, frame.pts = 48_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    audio = open_audio(tmp_path / name)
    assert audio.seconds == pytest.approx(3, abs=0.05) and audio.read().std() == pytest.approx(tone().std(), rel=0.05)


@pytest.mark.parametrize("rates", [(RATE, 44_100), (44_100, RATE)])
def test_joined_mp3s_have_the_higher_rate_and_miss_nothing(tmp_path, rates):
    parts = [saved(tmp_path / "a.mp3", tone(rate=rate), rate).read_bytes() for rate in rates]
    (tmp_path / "a.mp3").write_bytes(b"".join(parts))
    audio = open_audio(tmp_path / "a.mp3")
    assert (audio.rate, audio.missing_s) == (44_100, 0) and audio.seconds == pytest.approx(6, abs=0.3)


def test_a_video_without_sound_is_refused(tmp_path):
    with pytest.raises(InputError, match="no audio track"):
        open_audio(muxed(tmp_path / "a.mkv", [], video=True))


def test_a_playlist_in_disguise_is_not_followed(tmp_path):
    saved(tmp_path / "b.wav", tone())
    (tmp_path / "a.mp3").write_text("ffconcat version 1.0\nfile b.wav\n")
    with pytest.raises(InputError, match="as audio"):
        open_audio(tmp_path / "a.mp3")
