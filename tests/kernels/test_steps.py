"""An entry whose steps are compiled side by side. Each `load` imports the program afresh, as a new process would."""

import contextlib
import importlib
import signal
import subprocess
import sys
import threading
from subprocess import Popen

import numpy as np
import pytest
from numba.core import config

from aec import progress
from aec.kernels import workers
from aec.kernels.pinning import pin
from aec.kernels.steps import bind

STATE = "import collections; State = collections.namedtuple('State', 'given result')"  # numba keeps the first it sees
SOURCE = """
from aec.kernels.jit import entry, step
from aec.kernels.memory import copy
from aec.kernels.pinning import unpin
from aec.kernels.steps import run
from stepped_state import State

@step
def take(state):
    copy(state.given, state.result)

@step
def double(state):
    state.result[0] *= 2

@entry
def main(table, kind, steps):
    for address in steps:
        run(address, unpin(table, kind))
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    (tmp_path / "stepped_state.py").write_text(STATE)
    (tmp_path / "stepped_toy.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)

    def load(given=(21.0,)):
        """The result, and the names of what this process compiled."""
        sys.modules.pop("stepped_toy", None)
        toy = importlib.import_module("stepped_toy")
        state = toy.State(np.array(given), np.zeros(1))
        bind(toy.main, (toy.take, toy.double), *pin(state))()
        return state.result[0], {part.__name__ for part in (toy.take, toy.double, toy.main) if part.stats.cache_misses}

    return load


@pytest.fixture
def started(monkeypatch):
    processes, start = [], subprocess.Popen

    def record(command, **options):
        process = start(command, **options)
        processes.extend([process] * (command[0] == sys.executable))  # libraries start programs too, as they load
        return process

    monkeypatch.setattr(subprocess, "Popen", record)
    return processes


@pytest.mark.slow
def test_a_worker_compiles_a_step_once_and_the_wait_is_shown(load, started, monkeypatch):
    shown = []
    monkeypatch.setattr(progress, "of_compiling", lambda: contextlib.nullcontext(shown.append))
    assert load() == (42, {"double", "main"})
    assert len(started) == 1 and len(shown) > 2 and shown == sorted(shown) and shown[-1] == 1
    shown.clear()
    assert load() == (42, set())
    assert len(started) == 1 and not shown


def test_the_step_of_a_worker_that_fails_is_compiled_here(load, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "no number")  # Python refuses to start
    assert load() == (42, {"take", "double", "main"})


@pytest.mark.parametrize(
    "hindrance",
    [(sys, "executable", "frozen-app"), (sys, "executable", "gone/python"), (workers, "usable_cores", lambda: 1)],
)
def test_where_no_worker_can_or_should_start_all_is_compiled_here(load, started, monkeypatch, hindrance):
    monkeypatch.setattr(*hindrance)
    assert load() == (42, {"take", "double", "main"}) and not started


@pytest.mark.parametrize("dying_s", [0, 0.5])  # on a busy machine, a killed process has to wait for its turn to end
def test_ctrl_c_leaves_no_worker_behind(load, started, monkeypatch, dying_s):
    monkeypatch.setattr(Popen, "kill", lambda worker: threading.Timer(dying_s, worker.terminate).start())
    monkeypatch.setattr(progress, "of_compiling", lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        load()
    assert [bool(worker.returncode) for worker in started] == [True]


def test_an_error_in_a_step_reaches_python(load, monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 1)
    with pytest.raises(IndexError, match="too short"):
        load(given=())
