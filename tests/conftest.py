import os

os.environ.setdefault(
    "OPENBLAS_NUM_THREADS", "1"
)  # before numpy loads: idle threads would spin on the other worker's core

import signal
import sys

import pytest
from hypothesis import settings

from tests.live.desktops import PipeWire, PulseAudio
from tests.live.servers import JackServer, Processes

settings.load_profile("ci")  # everywhere: it is seeded, and fails no test for being slow


def pytest_sessionstart():
    """In the background or under nohup these are ignored, here and in each program that a test is to stop."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=sys.platform == "linux")
def usual_priority():
    """A live command puts its process ahead of others. Left so, this worker's later tests would starve their peers."""
    niceness = os.getpriority(os.PRIO_PROCESS, 0)
    yield
    os.setpriority(os.PRIO_PROCESS, 0, niceness)


@pytest.fixture
def jack_room(tmp_path):
    """`jack_room(rate, response=..., near=...)` starts a private JACK server with a device named "room".

    The round trip is the server's `period_s` plus the delay in `response`.
    """
    with JackServer(tmp_path) as server:

        def start(rate=48_000, **scene):
            server.open(rate)
            server.room = server.add_room(**scene)
            return server

        yield start


@pytest.fixture
def pulse_room(tmp_path):
    with PulseAudio(tmp_path) as server:
        server.open()
        yield server


@pytest.fixture(params=[PulseAudio, PipeWire])
def desktop(request, tmp_path):
    """Each kind of sound server, not yet opened."""
    with request.param(tmp_path) as server:
        yield server


@pytest.fixture
def no_server(tmp_path):
    """Runs programs that can reach no sound server."""
    with Processes(tmp_path) as processes:
        yield processes
