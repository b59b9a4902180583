"""Running `aec call` as a service where no service manager does it."""

import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from aec.errors import RunError
from aec.live.call import control, remote

COMMAND = "aec call --service"
START_LIMIT_S = 120


def command(python: str, options: Sequence[str]) -> list[str]:
    return [python, "-P", "-m", *COMMAND.split(), *options]


def restart(words: list[str], *, windows_flags: int = 0) -> None:
    """Return once it runs, apart from this terminal."""
    remote.stop()
    nowhere, deadline = subprocess.DEVNULL, time.monotonic() + START_LIMIT_S
    process = subprocess.Popen(
        words,
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        cwd=Path.home(),
        start_new_session=True,
        creationflags=windows_flags,
    )
    while not ((call := control.running_call()) and call["started"]):
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise RunError("aec call did not start: run it in a terminal to see why")
        time.sleep(0.2)


def stop() -> None:
    """A call that was started by hand goes on."""
    if (call := control.running_call()) and call["service"]:
        remote.stop()
