"""Starting `aec call` at login, as a systemd user unit."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from aec.errors import RunError
from aec.files.destination import write_errors
from aec.live.call import background
from aec.live.call.folders import config_folder

UNIT = "aec-call.service"
BOOTED = Path("/run/systemd/system")


def unit_path() -> Path:
    return config_folder() / "systemd/user" / UNIT


def is_present() -> bool:
    """Whether the machine has systemd, even if this terminal cannot reach the user's."""
    try:
        if not BOOTED.exists():
            _systemctl("daemon-reload")
    except RunError:
        return False
    return True


def turn_on(options: Sequence[str], *, now: bool) -> Path:
    """Install the unit for this Python and these options of `aec call`. If it does not start, nothing is changed."""
    try:
        _systemctl("daemon-reload")  # so that nothing is written if it cannot be reached
    except RunError as error:
        raise RunError(f"{str(error).rstrip('.')}; run aec call in a terminal instead") from None
    words = background.command(sys.executable, options)
    command = " ".join([_quoted(words[0]), *(_quoted(word).replace("$", "$$") for word in words[1:])])
    unit = Path(__file__).with_name(UNIT).read_text(encoding="utf-8").replace(background.COMMAND, command)
    earlier = path.read_bytes() if (path := unit_path()).exists() else None
    try:
        _install(os.fsencode(unit), now=now)
    except RunError:
        with contextlib.suppress(RunError):
            _install(earlier, now=now) if earlier else turn_off()
        raise RunError(f"aec call did not start; this shows why: journalctl --user -u {UNIT}") from None
    return path


def tell_ready() -> None:
    """Under systemd, `systemctl restart` waits for this."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(b"READY=1", "\0" + address[1:] if address.startswith("@") else address)


def turn_off() -> None:
    if unit_path().exists():
        _systemctl("disable", "--now", UNIT)
        unit_path().unlink()
        _systemctl("daemon-reload")


def _install(unit: bytes, *, now: bool) -> None:
    with write_errors(path := unit_path()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(unit)
    _systemctl("enable", UNIT)
    if now:
        with contextlib.suppress(RunError):  # it has never run
            _systemctl("reset-failed", UNIT)  # or the limit on starts would count those that were asked for
        _systemctl("restart", UNIT)


def _quoted(word: str) -> str:
    """systemd reads JSON's escapes, and expands what follows a per cent sign even between quotes."""
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")


def _systemctl(*arguments: str) -> None:
    try:
        done = subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise RunError(f"this needs systemd, or a desktop that starts {background.COMMAND} for you") from None
    if done.returncode:
        raise RunError(f"systemctl --user {arguments[0]} failed: {done.stderr.strip().partition(os.linesep)[0]}")
