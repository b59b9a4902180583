import wave

import numpy as np
import pytest
import scipy.io.wavfile
import soundfile

from aec.live.outlets.wav import GrowingWav
from tests.signals import noise


@pytest.mark.parametrize("channels", [1, 2])
def test_the_file_is_valid_after_every_block_without_being_closed(tmp_path, channels):
    path, sound = tmp_path / "a.wav", noise(1)[: 303 * channels].reshape(-1, channels)
    file = GrowingWav(path, rate=16_000, channels=channels)
    for end in 101, 202, 303:
        file.write(sound[end - 101 : end])
        np.testing.assert_allclose(soundfile.read(path, always_2d=True)[0], sound[:end], atol=2**-23)
        assert len(scipy.io.wavfile.read(path)[1]) == end
        with wave.open(str(path)) as reader:
            assert reader.getparams()[:4] == (channels, 3, 16_000, end)
    file.close(file.frames)


def test_loud_samples_saturate_instead_of_wrapping(tmp_path):
    file = GrowingWav(tmp_path / "a.wav", rate=16_000, channels=1)
    file.write(np.array([[1], [3], [-3]], np.float32))
    file.close(file.frames)
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.wav")[0], [1, 1, -1], atol=1e-6)


def test_a_recording_may_pass_4_gib(tmp_path):
    path, sound = tmp_path / "long.wav", noise(1)[:, None]
    file = GrowingWav(path, rate=16_000, channels=1)
    file.frames = skipped = 2**32 // 3 - 8000  # a hole in the file stands for the first 25 hours
    file.write(sound)
    with soundfile.SoundFile(path) as reader:
        assert (reader.format, reader.frames) == ("RF64", skipped + len(sound))
        reader.seek(skipped)
        np.testing.assert_allclose(reader.read(always_2d=True), sound, atol=2**-23)
    file.close(0)
