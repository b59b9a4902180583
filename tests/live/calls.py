"""What the tests of `aec call` ask of a desktop."""

import numpy as np

from tests.live.servers import in_some_try, wait_until
from tests.signals import ratio_db, speech

RATE = 48_000
TALKER = speech(0.6, RATE, seed=9)


def removes_30_db(desktop, sink="speakers"):
    def measure(attempt):
        assert desktop.change_db(sink, speech(1.5, RATE, seed=1 + attempt)) < -30

    return in_some_try(measure)


def is_heard(desktop, app, sink="air"):
    """At the talker's own level, by an app that has been recording all along."""

    def measure(_):
        wait_until(lambda: ratio_db(app.sound[-RATE // 10 :], TALKER) < -30, "quiet")
        start = len(app.sound)
        desktop.play(sink, TALKER).wait()
        wait_until(lambda: abs(ratio_db(app.sound[start:], TALKER)) < 2, "the talker", 2)

    return in_some_try(measure)


def listens_to(desktop, *sources):
    wait_until(lambda: desktop.recorded_by_aec() == set(sources), f"aec call to listen to just {sources}")


def is_silent(app, start=0):
    """All along, in an app that still records."""
    app.await_more(RATE // 5)
    return not np.any(app.sound[start:])
