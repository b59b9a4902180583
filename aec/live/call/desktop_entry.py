"""Starting `aec call` at login on a Linux without systemd, through the desktop's autostart folder."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from aec.files.destination import write_errors
from aec.live.call import background
from aec.live.call.folders import config_folder


def entry_path() -> Path:
    return config_folder() / "autostart/aec-call.desktop"


def turn_on(options: Sequence[str], *, now: bool) -> Path:
    """Write the entry for this Python and these options of `aec call`. If it does not start, nothing is written."""
    words = background.command(sys.executable, options)
    if now:
        background.restart(words)
    entry = f"[Desktop Entry]\nType=Application\nName=aec call\nExec={' '.join(map(_quoted, words))}\n"
    with write_errors(path := entry_path()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(entry))
    return path


def turn_off() -> None:
    if entry_path().exists():
        entry_path().unlink()
        background.stop()


def _quoted(word: str) -> str:
    """An Exec line is unescaped twice: as a value of the file, and then as a command."""
    argument = re.sub(r'["`$\\]', r"\\\g<0>", word).replace("%", "%%")
    return '"' + argument.replace("\\", r"\\").replace("\n", r"\n") + '"'
