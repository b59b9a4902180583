"""Starting `aec call` at login on Windows, through the user's Run key."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from aec.errors import InputError, RunError
from aec.live.call import control, remote

assert sys.platform == "win32"
import winreg  # noqa: E402

KEY, VALUE = r"Software\Microsoft\Windows\CurrentVersion\Run", "aec call"
COMMAND = "aec call --service"
LONGEST_COMMAND = 260  # Windows passes over a longer one
START_LIMIT_S = 120


def turn_on(options: Sequence[str], *, now: bool) -> str:
    """Start it with this Python and these options at each login, in no window. Return where that is written."""
    words = [str(Path(sys.executable).with_name("pythonw.exe")), "-P", "-m", *COMMAND.split(), *options]
    if len(command := subprocess.list2cmdline(words)) > LONGEST_COMMAND:
        raise InputError(f"Windows starts no command of over {LONGEST_COMMAND} characters: give shorter device names")
    if now:
        remote.stop()
        _start(words)
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, KEY) as key:
        winreg.SetValueEx(key, VALUE, 0, winreg.REG_SZ, command)
    return rf"HKEY_CURRENT_USER\{KEY}"


def turn_off() -> None:
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, KEY) as key, contextlib.suppress(FileNotFoundError):
        winreg.DeleteValue(key, VALUE)
    if (call := control.running_call()) and call["service"]:
        remote.stop()


def _start(words: list[str]) -> None:
    nowhere, deadline = subprocess.DEVNULL, time.monotonic() + START_LIMIT_S
    flags = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
    call = subprocess.Popen(words, stdin=nowhere, stdout=nowhere, stderr=nowhere, creationflags=flags, cwd=Path.home())
    while not control.running_call():
        if call.poll() is not None or time.monotonic() > deadline:
            call.kill()
            raise RunError("aec call did not start: run it in a terminal to see why")
        time.sleep(0.2)
