"""Stands in for `systemctl --user`, which needs a booted systemd. It starts and stops one unit of `Type=notify`."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

HOME = Path(os.environ["XDG_CONFIG_HOME"])
STARTED = HOME / "started"


def members():
    """The process that was started here and its children, where systemd has a control group."""
    with contextlib.suppress(OSError):
        main = STARTED.read_text()
        STARTED.unlink()
        return [main, *(each.name for each in Path("/proc").iterdir() if says(each.name, f"PPid:\t{main}\n"))]
    return []


def says(process, text):
    with contextlib.suppress(OSError):
        return text in Path(f"/proc/{process}/status").read_text()
    return False


def stop():
    for process in (processes := members()):
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(process), signal.SIGTERM)
    deadline = time.monotonic() + 15
    while any(says(each, "State") and not says(each, "zombie") for each in processes):
        assert time.monotonic() < deadline, "the unit does not stop"
        time.sleep(0.05)


def start():
    (command,) = re.findall("ExecStart=(.*)", (HOME / "systemd/user/aec-call.service").read_text(encoding="utf-8"))
    words = [json.loads(word) for word in re.findall(r'"(?:\\.|[^"\\])*"', command)]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notes:
        (address := HOME / "notify").unlink(missing_ok=True)
        notes.bind(str(address))
        notes.settimeout(0.1)
        env = os.environ | {"NOTIFY_SOCKET": str(address)}
        unit = subprocess.Popen(words, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while unit.poll() is None:
            with contextlib.suppress(TimeoutError):
                if notes.recv(99) == b"READY=1":
                    STARTED.write_text(str(unit.pid))
                    return
    sys.exit("Job failed")


if fault := os.environ.get("FAULT"):
    sys.exit(fault)
if sys.argv[2] in ("stop", "disable", "restart"):
    stop()
if sys.argv[2] == "restart":
    start()
