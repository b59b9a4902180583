import pytest

from tests.live.servers import JackServer, Processes, PulseServer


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
    with PulseServer(tmp_path) as server:
        server.open()
        yield server


@pytest.fixture
def no_server(tmp_path):
    """Runs programs that can reach no sound server."""
    with Processes(tmp_path) as processes:
        yield processes
