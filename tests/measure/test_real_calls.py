"""Real devices distort, gate and move, which no synthetic room here does."""

import numpy as np
import pytest
import soundfile

from aec.files import open_audio
from aec.measure import measure_delay, measure_erle
from tests.systems import public_data

CALLS = public_data("calls")
MICS = sorted(CALLS.glob("*farend_singletalk*_mic.flac"))


@pytest.mark.parametrize("number", range(len(MICS)))
def test_a_real_echo_is_found_and_counted_but_not_with_another_calls_far_end(number):
    mic, rate = soundfile.read(MICS[number])
    far, other = (soundfile.read(str(MICS[index]).replace("_mic.", "_far."))[0] for index in (number, number - 1))
    assert 0 < measure_delay(far=far, mic=mic, sample_rate=rate).delay_ms < 1000
    assert measure_delay(far=other, mic=mic, sample_rate=rate) is None
    erle = measure_erle(far=far, mic=mic, out=mic / 10, sample_rate=rate)
    assert erle.erle_db == pytest.approx(20, abs=0.1)
    assert erle.counted_s > 3


@pytest.mark.slow
def test_the_estimated_voice_level_is_near_the_truth_over_real_echo():
    errors_db = []
    for path, talker in zip(MICS, sorted(public_data("speech").glob("*[0-9]*")), strict=False):
        far, echo, voice = (
            open_audio(each).read(rate=16_000)[:, 0] for each in (str(path).replace("_mic.", "_far."), path, talker)
        )
        half = len(echo) // 2
        voice = np.pad(np.resize(voice, len(echo) - half), (half, 0)) * echo[half:].std() / voice.std()
        result = measure_erle(far=far, mic=echo + voice, out=voice / 2 + echo / 100, sample_rate=16_000, out_delay_ms=0)
        if result.double_talk_level_db is not None:
            errors_db.append(abs(result.double_talk_level_db + 6))
    assert len(errors_db) > 0.8 * len(MICS) and np.median(errors_db) < 0.5 and sorted(errors_db)[-2] < 3, errors_db
