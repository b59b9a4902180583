"""Real devices distort, gate and move, which no synthetic room here does."""

from pathlib import Path

import pytest
import soundfile

from aec.measure import measure_delay, measure_erle

CALLS = Path(__file__).parents[3] / "shared/data/calls"
MICS = sorted(CALLS.glob("*farend_singletalk*_mic.flac"))
pytestmark = pytest.mark.skipif(not MICS, reason="the AEC Challenge's recordings are not beside the checkout")


@pytest.mark.parametrize("number", range(len(MICS)))
def test_a_real_echo_is_found_and_counted_but_not_with_another_calls_far_end(number):
    mic, rate = soundfile.read(MICS[number])
    far, other = (soundfile.read(str(MICS[index]).replace("_mic.", "_far."))[0] for index in (number, number - 1))
    assert 0 < measure_delay(far=far, mic=mic, sample_rate=rate).delay_ms < 1000
    assert measure_delay(far=other, mic=mic, sample_rate=rate) is None
    erle = measure_erle(far=far, mic=mic, out=mic / 10, sample_rate=rate)
    assert erle.erle_db == pytest.approx(20, abs=0.1)
    assert erle.counted_s > 3
