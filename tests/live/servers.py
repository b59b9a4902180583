"""Running programs against private sound servers, and one such server. Nothing here touches the machine's own."""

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
from unittest import mock

import numpy as np
import pytest

from aec.live.call import control
from aec.live.devices.simulated import small_room
from tests import systems

ROOT = Path(__file__).parents[2]
COMPILING_LIMIT_S = 400  # for a first run, on a busy machine


def require(present, what):
    if sys.platform != "linux":
        pytest.skip("the private sound servers run on Linux")
    systems.require(present, what)


def wait_until(condition, what, limit_s=30):
    deadline = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.03)
    return result


def await_recording(folder, rate, more_s):
    """Wait until `--record` has kept so much more sound, and return how long it was before."""

    def kept_s():
        return path.stat().st_size / 3 / rate if (path := folder / "out.wav").exists() else 0

    before_s = kept_s()
    wait_until(lambda: kept_s() > before_s + more_s, "the recording", 60)
    return before_s


def in_some_try(measure, tries=8):
    """A busy machine makes gaps in a real server and moves its room's echo. That can only spoil a measurement.

    So `measure(attempt)`, which asserts, is repeated until it holds.
    """
    for attempt in range(tries - 1):
        with contextlib.suppress(AssertionError):
            measure(attempt)
            return True
    measure(tries - 1)
    return True


def hurry(*processes):
    """Real rooms and sound cards never wait for the CPU; where it is allowed, neither do these."""
    with contextlib.suppress(OSError, AttributeError):
        for process in processes:
            os.sched_setscheduler(process.pid, os.SCHED_RR, os.sched_param(4))


class Command:
    """A running `aec`, whose messages can be read as they come."""

    def __init__(self, processes, *arguments, python=sys.executable, **options):
        self._out, self._err = (Path(tempfile.mkdtemp(dir=processes.folder), "text") for _ in range(2))
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = processes.start(python, "-m", "aec", *arguments, stdout=out, stderr=err, **options)

    @property
    def messages(self):
        return self._err.read_text()

    def says(self, text, limit_s=COMPILING_LIMIT_S):
        wait_until(lambda: text in self.messages or self.process.poll() is not None, repr(text), limit_s)
        assert text in self.messages, self.messages
        return self

    def running(self):
        return self.says("Ctrl-C stops")

    def finish(self, status=0, limit_s=COMPILING_LIMIT_S):
        assert self.process.wait(limit_s) == status, self.messages
        assert not any(noise in self.messages for noise in ("Traceback", "ALSA lib", "nanobind")), self.messages
        return self._out.read_text()

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.finish(limit_s=60)


@contextlib.contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


class Processes(contextlib.ExitStack):
    """Starts programs in one environment, and ends them in reverse order."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory()))  # a socket's path must be short
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PULSE_")}
        # Each kind of server is looked for in a place where only a test can have put one.
        self.env = inherited | {
            "PYTHONPATH": str(ROOT),
            "XDG_STATE_HOME": str(folder),
            "LOCALAPPDATA": str(folder),
            "XDG_RUNTIME_DIR": str(self.home),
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

    def aec(self, *arguments, **options):
        return Command(self, *arguments, **options)

    def ask(self, command, **arguments):
        """What `aec status` and its kin do, without the wait for a new Python."""
        with mock.patch.dict(os.environ, self.env):
            return control.ask(command, **arguments)

    def status(self):
        return self.ask("status")

    @staticmethod
    def _end(process):
        process.terminate()
        if hasattr(signal, "SIGCONT"):
            process.send_signal(signal.SIGCONT)
        try:
            process.wait(1.5)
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
        wait_until(lambda: self.start("jack_lsp", **quiet).wait() == 0, "JACK")

    def add_room(self, name="room", *, response=None, near=(), noise_db=-80):
        """A device whose input hears its output through `response`."""
        scene = self.folder / f"{name}.npz"
        np.savez(scene, response=small_room(self.rate) if response is None else response, near=near, noise_db=noise_db)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        client = self.start(sys.executable, "-m", "tests.live.jack_room", name, scene, **pipes)
        assert client.stdout.readline() == b"ready\n"
        return client

    @staticmethod
    def played_on(room):
        """Ends a room, and returns all that its loudspeaker was given."""
        return np.frombuffer(room.communicate()[0], np.float32)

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
