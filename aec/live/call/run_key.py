"""Starting `aec call` at login on Windows, through the user's Run key."""

import contextlib
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from aec.errors import InputError
from aec.live.call import background

assert sys.platform == "win32"
import winreg  # noqa: E402

KEY, VALUE = r"Software\Microsoft\Windows\CurrentVersion\Run", "aec call"
LONGEST_COMMAND = 260  # Windows passes over a longer one


def turn_on(options: Sequence[str], *, now: bool) -> str:
    """Start it with this Python and these options at each login, in no window. Return where that is written."""
    words = background.command(str(Path(sys.executable).with_name("pythonw.exe")), options)
    if len(command := subprocess.list2cmdline(words)) > LONGEST_COMMAND:
        raise InputError(f"Windows starts no command of over {LONGEST_COMMAND} characters: give shorter device names")
    if now:
        background.restart(words, windows_flags=subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP)
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, KEY) as key:
        winreg.SetValueEx(key, VALUE, 0, winreg.REG_SZ, command)
    return rf"HKEY_CURRENT_USER\{KEY}"


def turn_off() -> None:
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, KEY) as key, contextlib.suppress(FileNotFoundError):
        winreg.DeleteValue(key, VALUE)
    background.stop()
