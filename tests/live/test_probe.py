import subprocess
import sys

import numpy as np
import pytest

from aec.live import SimulatedCard, play_and_record

PROBE = """
import numpy as np
from aec.live import SoundCard, play_and_record

click = np.zeros(16000)
click[8000] = 0.5
capture = play_and_record(click, SoundCard.find("room", "room"))
print(np.argmax(capture.mic) - np.argmax(capture.far))
"""


def test_the_echo_lags_by_the_simulated_cards_round_trip():
    signal = np.random.default_rng(0).uniform(-0.5, 0.5, 4000).astype(np.float32)
    capture = play_and_record(signal, SimulatedCard(rate=16000, response=np.array([0, 0, 0.5]), noise_db=-200))
    lag = round(capture.claimed_latency_ms * 16) + 2
    np.testing.assert_array_equal(capture.far, signal)
    np.testing.assert_allclose(capture.mic[lag:], 0.5 * signal[:-lag], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_the_echo_lags_by_one_jack_period_and_the_rooms_delay(jack_room, rate):
    server = jack_room(rate, response=np.pad([0.5], (100, 0)))
    printed = subprocess.check_output([sys.executable, "-c", PROBE], env=server.env, timeout=60)
    assert int(printed) == round(server.period_s * rate) + 100
