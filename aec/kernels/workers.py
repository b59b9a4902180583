"""Compiles in other processes, since numba uses one core. They hand their work over through the cache.

What a worker has not left there, for whatever reason, this process compiles itself.
"""

import contextlib
import importlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from numba.core import event

from aec import progress
from aec.cores import usable_cores
from aec.kernels import fingerprint

OWN_SHARE = 0.8  # of the wait, that has passed when this process has read its kernels


class Job(NamedTuple):
    dispatcher: Any
    signature: tuple[Any, ...]

    def is_ready(self) -> bool:
        return self.signature in self.dispatcher.overloads or self.dispatcher._cache.has(self.signature)

    def run(self) -> None:
        self.dispatcher.compile(self.signature)


def compile_side_by_side(jobs: Sequence[Job], *, meanwhile: Job) -> None:
    """Compile or load them all. `meanwhile` is too small to be worth a worker."""
    missing = [job for job in jobs if not job.is_ready()]
    handed_out = missing[:-1] if missing and _can_hand_out(missing[0]) else []
    own = [*missing[len(handed_out) :], meanwhile]
    with contextlib.ExitStack() as stack:
        workers: list[subprocess.Popen[bytes]] = []
        with contextlib.suppress(OSError):  # as in a sandbox
            workers.extend(stack.enter_context(_worker(job)) for job in handed_out)
        report = stack.enter_context(progress.of_compiling()) if missing else progress.no_progress
        with event.install_listener("numba:compile", _Counter(own, progress.part(report, 0, OWN_SHARE))):
            for job in own:
                job.run()
        for done, worker in enumerate(workers, 1):
            worker.wait()
            report(OWN_SHARE + (1 - OWN_SHARE) * done / len(workers))
        for job in jobs:
            job.run()


def _can_hand_out(job: Job) -> bool:
    """In a frozen or embedding program, `sys.executable` would start that program again."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    return is_python and usable_cores() > 1 and job.dispatcher._cache.is_writable


@contextlib.contextmanager
def _worker(job: Job) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryFile() as order:
        pickle.dump((job.dispatcher.__module__, job.dispatcher.__name__, job.signature), order)
        order.seek(0)
        worker = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import work; work()"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdin=order,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    try:
        yield worker
    finally:
        worker.kill()
        worker.wait()  # after a Ctrl-C, `with worker` would give up waiting


def work() -> None:
    module, name, signature = pickle.load(sys.stdin.buffer)
    Job(getattr(importlib.import_module(module), name), signature).run()
    os._exit(0)  # taking numba's objects apart would keep the other process waiting


class _Counter(event.Listener):
    """Reports the share of the jobs' kernels that have been compiled."""

    def __init__(self, jobs: Sequence[Job], report: progress.Progress) -> None:
        self._left = {kernel for job in jobs for kernel in fingerprint.kernels_of(job.dispatcher)}
        self._count, self._report = len(self._left), report

    def on_start(self, _: event.Event) -> None:
        pass

    def on_end(self, compiled: event.Event) -> None:
        self._left.discard(compiled.data["dispatcher"])
        self._report(1 - len(self._left) / self._count)
