"""Private sound servers with simulated rooms. Nothing here touches the machine's own."""

import contextlib
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from aec.live.simulated import small_room

ROOT = Path(__file__).parents[2]


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def wait_until(condition, what, limit_s=30):
    deadline = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return result


class Processes(contextlib.ExitStack):
    """Starts programs in one environment, and ends them in reverse order."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        # Each kind of server is looked for in a place where only a test can have put one.
        self.env = os.environ | {
            "PYTHONPATH": str(ROOT),
            "JACK_DEFAULT_SERVER": "aec-test-absent",
            "JACK_NO_START_SERVER": "1",
            "JACK_NO_AUDIO_RESERVATION": "1",
            "PULSE_SERVER": f"unix:{folder}/absent",
        }

    def start(self, *command, **options):
        process = subprocess.Popen([str(word) for word in command], env=self.env, **options)
        self.enter_context(process)
        self.callback(self._end, process)
        return process

    @staticmethod
    def _end(process):
        process.terminate()
        if hasattr(signal, "SIGCONT"):
            process.send_signal(signal.SIGCONT)
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            process.kill()


class JackServer(Processes):
    """PortAudio lists its devices once, so reach this server from a subprocess that is given `env`."""

    period_s = 0.01  # the server's share of the round trip: one period

    def open(self, rate):
        require(shutil.which("jackd") and importlib.util.find_spec("jack"), "JACK (jackd2 and JACK-Client)")
        self.rate = rate
        self.env["JACK_DEFAULT_SERVER"] = name = self._claim_name()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        driver = ["-d", "dummy", "-r", rate, "-p", round(self.period_s * rate)]
        self.server = self.start("jackd", "-n", name, "-r", "-S", "-t", 2000, *driver, **quiet)
        assert self.start("jack_wait", "--wait", "--timeout", 20, **quiet).wait() == 0

    def add_room(self, name="room", *, response=None, near=(), noise_db=-80):
        """A device whose input hears its output through `response`."""
        scene = self.folder / f"{name}.npz"
        np.savez(scene, response=small_room(self.rate) if response is None else response, near=near, noise_db=noise_db)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        client = self.start(sys.executable, "-m", "tests.live.jack_room", name, scene, **pipes)
        assert client.stdout.readline() == b"ready\n"
        return client

    def _claim_name(self):
        """JACK has eight slots for servers, and frees that of a killed one only when its name is used again."""
        import fcntl

        for name in (f"aec-test-{slot}" for slot in range(4)):
            lock = os.open(Path(tempfile.gettempdir(), f"{name}-{os.getuid()}.lock"), os.O_CREAT)
            self.callback(os.close, lock)
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return name
        raise AssertionError("four test runs are already using JACK")
