"""What the tests of `aec call` ask of a desktop."""

import time

import numpy as np
import pytest

from tests.live.servers import wait_until
from tests.signals import ratio_db, speech

RATE = 48_000
TALKER = speech(0.6, RATE, seed=9)
FOLLOW_S = 2


def removes_30_db(desktop, sink="speakers"):
    """A busy machine starves the room too, and then its echo jumps, so there are several tries."""
    changes_db = []
    for seed in range(1, 7):
        changes_db.append(desktop.change_db(sink, speech(1.5, RATE, seed)))
        if changes_db[-1] < -30:
            return True
    pytest.fail(f"the echo changed by {changes_db} dB")


def is_heard(desktop, app, sink="air"):
    """By an app that has been recording all along."""
    start = len(app.sound)
    desktop.play(sink, TALKER).wait()
    return wait_until(lambda: abs(ratio_db(app.sound[start:], TALKER)) < 2, "the talker", 3)


def listens_to(desktop, *sources):
    """The last look begins after the time is up, since a look itself can be slow."""
    deadline = time.monotonic() + FOLLOW_S
    while time.monotonic() < deadline and desktop.recorded_by_aec() != set(sources):
        time.sleep(0.05)
    assert desktop.recorded_by_aec() == set(sources)


def is_silent(app, start=0):
    """All along, in an app that still records."""
    more = len(app.sound) + RATE // 5
    wait_until(lambda: len(app.sound) > more, "the app to record on", 5)
    return not np.any(app.sound[start:])
