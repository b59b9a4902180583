"""The ERLE meter in a process of its own. In a live stream's, its bursts of work would keep the GIL from the audio."""

import contextlib
import os
import pickle
import subprocess
import sys
from typing import Self

import numpy as np

from aec.measure.erle import ErleMeter
from aec.measure.erle_report import Erle

# It ends with its input, so also when its parent is killed, and a Ctrl-C is for the parent alone.
_CHILD = f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); import {__name__} as m; m.serve()"


class ErleProcess:
    """Feed it within a `with` block, whose end leaves the result in `erle`."""

    def __init__(self, *, sample_rate: int) -> None:
        self.erle = ErleMeter(sample_rate=sample_rate).finish()
        self._rate = sample_rate

    def __enter__(self) -> Self:
        self._child = subprocess.Popen(
            [sys.executable, "-c", _CHILD, str(self._rate)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONSAFEPATH": "1"},
            process_group=0,  # not a new session, which Linux would schedule apart
        )
        return self

    def __exit__(self, *_: object) -> None:
        result = self._child.communicate()[0]
        self.erle = pickle.loads(result) if result else Erle(reason="the process that measures it has ended")

    def feed(self, *, mic: np.ndarray, out: np.ndarray, far: np.ndarray) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError):  # a figure is not worth ending a call for
            pickle.dump({"mic": mic, "out": out, "far": far}, self._child.stdin)


def serve() -> None:
    meter = ErleMeter(sample_rate=int(sys.argv[1]))
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            meter.feed(**pickle.load(sys.stdin.buffer))
    with contextlib.suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as parent:
        pickle.dump(meter.finish(), parent)
