"""Starting `aec call` at login, as a systemd user unit."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from aec.errors import RunError
from aec.files.destination import write_errors

UNIT = "aec-call.service"
_SHIPPED_COMMAND = "aec call --service"


def unit_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", UNIT)


def turn_on(options: Sequence[str]) -> None:
    """Install the unit for this Python and these options of `aec call`, and start it now and at each login."""
    _systemctl("daemon-reload")  # so that a machine without systemd is left as it was
    words = sys.executable, "-P", "-m", *_SHIPPED_COMMAND.split(), *options
    command = " ".join([_quoted(words[0]), *(_quoted(word).replace("$", "$$") for word in words[1:])])
    unit = Path(__file__).with_name(UNIT).read_text(encoding="utf-8").replace(_SHIPPED_COMMAND, command)
    with write_errors(path := unit_path()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(unit, encoding="utf-8", errors="surrogateescape")
    _systemctl("enable", UNIT)
    _systemctl("restart", UNIT)


def turn_off() -> None:
    if unit_path().exists():
        _systemctl("disable", "--now", UNIT)
        unit_path().unlink()
        _systemctl("daemon-reload")


def _quoted(word: str) -> str:
    """systemd reads JSON's escapes, and expands what follows a per cent sign even between quotes."""
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")


def _systemctl(*arguments: str) -> None:
    try:
        done = subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise RunError(f"this needs systemd; without it, have your desktop start {_SHIPPED_COMMAND}") from None
    if done.returncode:
        raise RunError(f"systemctl --user {arguments[0]} failed: {done.stderr.strip().partition(os.linesep)[0]}")
