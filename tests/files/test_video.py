"""A video as the output: the mic's track is replaced, and nothing else changes."""

import av
import numpy as np
import pytest

from aec.errors import InputError
from aec.files import cancel_files, open_audio, write_audio
from tests.files.pairs import RATE, echo, muxed, saved, speech
from tests.signals import noise, ratio_db


def packets(path, index):
    with av.open(path) as container:
        stream = container.streams[index]
        found = [bytes(packet) for packet in container.demux(stream) if packet.size]
        assert found
        return stream.metadata.get("title"), found


def test_the_mics_track_is_cleaned_and_the_others_are_copied(tmp_path):
    mic = echo(speech(4))
    source, out = muxed(tmp_path / "in.mkv", [speech(4), mic, speech(2)], video=True), tmp_path / "out.mkv"
    cancel_files(far=source, far_track=1, mic=source, mic_track=2, out=out)
    assert all(packets(out, index) == packets(source, index) for index in (0, 1, 3))
    assert packets(out, 2)[0] == "Track 2" and ratio_db(mic, open_audio(out, track=2).read()) > 15


@pytest.mark.parametrize(
    ("source", "name", "codec", "rate"),
    [
        ("in.mkv", "out.mkv", "aac", 48_000),
        ("in.mkv", "out.mp4", "aac", 48_000),
        ("in.mp4", "out.mkv", "aac", 48_000),
        ("in.mp4", "out.mp4", "flac", 48_000),
        ("in.mov", "out.mov", "pcm_s16le", 48_000),
        ("in.webm", "out.webm", "libopus", 48_000),
        ("in.webm", "out.webm", "libopus", 16_000),
        ("in.webm", "out.mp4", "libopus", 16_000),
    ],
)
def test_a_replaced_track_stays_in_step_with_the_others(tmp_path, source, name, codec, rate):
    sound = noise(2)
    path = tmp_path / source
    muxed(path, [sound, sound[RATE:]], codec=codec, rate=rate, starts_s=[0, 1], video=codec != "libopus")
    with write_audio(tmp_path / name, like=(first := open_audio(path, track=1))) as writer:
        writer.write(first.read())
    new, copied = (open_audio(tmp_path / name, track=track).read(rate=RATE)[:, 0] for track in (1, 2))
    match = np.correlate(new, copied[RATE + 4_000 : RATE + 8_000])
    assert match.argmax() == pytest.approx(RATE + 4_000, abs=RATE // 1000)  # Matroska counts in milliseconds
    assert len(new) == pytest.approx(2 * RATE, abs=RATE // 10)


def test_what_cannot_become_a_video_is_refused_before_any_work(tmp_path):
    sources = saved(tmp_path / "in.wav", speech(1)), muxed(tmp_path / "in.mkv", [speech(1)], video=True)
    for source, words in zip(sources, ["is none", "does not take the video track"], strict=True):
        with pytest.raises(InputError, match=words), write_audio(tmp_path / "out.webm", like=open_audio(source)):
            pytest.fail("the work began")
    assert sorted(tmp_path.iterdir()) == sorted(sources)
