"""How often the canceller fails in calls that nobody listed. `scripts/benchmark_troubles.py` counts many more."""

from collections import defaultdict

import numpy as np
import pytest

from aec.simulate import PLAIN, Material, Recording, draw_call
from scripts.faults import FAULTS, find_faults, stream_with_flags
from tests.canceller.scenes import RATE, spoken

TALKERS = Material(speech=[Recording(spoken("far", 14), RATE), Recording(spoken("near", 6), RATE)])


def faults_of(call):
    out, talking = stream_with_flags(call)
    assert np.isfinite(out).all()
    return find_faults(call, out, talking)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "most"),
    [
        (PLAIN, dict.fromkeys(FAULTS, 0.0)),
        ({"good_device": True}, dict.fromkeys(FAULTS, 0.1)),
        ({"good_device": False}, dict.fromkeys(FAULTS, 0.15)),
    ],
    ids=["ordinary calls", "good devices", "poor devices"],
)
def test_few_random_calls_have_a_fault(options, most):
    """The limits hold for any model that may ship, and allow for chance in so few calls. A failure lists its seeds."""
    seeds, failed = range(20 if options is PLAIN else 80), defaultdict(list)
    for seed in seeds:
        for fault, found in faults_of(draw_call(seed, TALKERS, seconds=12, **options)).items():
            failed[fault] += [seed] * bool(found)
    assert {fault: found for fault, found in failed.items() if len(found) > most[fault] * len(seeds)} == {}


def test_each_fault_is_found_and_a_perfect_canceller_has_none():
    call = draw_call(0, TALKERS, **PLAIN)
    talking = np.abs(call.voice) > 1e-4
    perfect = call.voice + call.noise

    def found(out, flags):
        return [fault for fault, is_there in find_faults(call, out, flags).items() if is_there]

    assert found(perfect, talking) == []
    assert found(call.mic, talking) == ["echo heard"]
    assert found(call.mic * (np.abs(call.far) < 1e-6), talking)[:1] == ["voice lost"]
    assert found(perfect, np.ones_like(talking)) == ["false talk"]
    assert found(perfect, np.zeros_like(talking)) == ["missed talk"]
