"""How commands reach the running call: JSON over a local socket, or on Windows a named pipe.

The socket lies in a folder that only its user can enter. The pipe has a random name, kept in such a folder, and Windows
lets only its owner write to it. No network port is opened, and nothing is unpickled.
"""

import contextlib
import json
import os
import secrets
import stat
import sys
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Client, Listener
from pathlib import Path
from typing import Any

from aec.errors import InputError, RunError
from aec.live.call.folders import runtime_folder
from aec.live.devices.threads import hurry, spawn, within

ANSWER_LIMIT_S = 5
MOST_BYTES = 1 << 16

Message = dict[str, Any]


class NotRunningError(RunError):
    def __init__(self) -> None:
        super().__init__("aec call is not running: start it with aec call, or with aec autostart on")


def ask(command: str, **arguments: Any) -> Message:
    """Have the running call do something, and return its status afterwards."""

    def exchange() -> Message:
        with Client(_address()) as call:
            call.send_bytes(json.dumps({"command": command, **arguments}).encode())
            return json.loads(call.recv_bytes(MOST_BYTES))

    try:
        answer = within(ANSWER_LIMIT_S, exchange)
    except TimeoutError:
        raise RunError("aec call is running, but does not answer") from None
    except (OSError, EOFError):
        raise NotRunningError from None
    if "error" in answer:
        raise (InputError if answer["refused"] else RunError)(answer["error"])
    return answer


def running_call() -> Message | None:
    """Its status, if there is one."""
    try:
        return ask("status")
    except NotRunningError:
        return None


@contextlib.contextmanager
def answering(answer: Callable[[Message], Message]) -> Iterator[None]:
    """Be the running call. There is only one, so that a mute cannot miss it."""
    if other := running_call():
        raise InputError(f"aec call is already running, as process {other['process']}")
    folder = runtime_folder()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (place := _place()).unlink(missing_ok=True)  # a killed run's
        if sys.platform == "win32":
            place.write_text(rf"\\.\pipe\aec-{secrets.token_hex()}", encoding="ascii")
        listener = Listener(_address(), backlog=16)
    except OSError as error:
        raise RunError(f"aec call cannot take commands through {folder}: {error.strerror or error}") from None

    def accept() -> None:
        hurry(real_time=False)
        while True:  # until the listener is closed
            spawn(partial(_reply, listener.accept(), answer))

    spawn(accept)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            listener.close()
            place.unlink(missing_ok=True)
            folder.rmdir()


def _reply(connection: Any, answer: Callable[[Message], Message]) -> None:
    with connection:
        if not connection.poll(ANSWER_LIMIT_S):
            return
        try:
            reply = answer(json.loads(connection.recv_bytes(MOST_BYTES)))
        except (ValueError, RunError) as error:
            reply = {"error": str(error), "refused": isinstance(error, ValueError)}
        connection.send_bytes(json.dumps(reply).encode())


def _place() -> Path:
    folder = runtime_folder()
    if sys.platform != "win32":
        found = folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise RunError(f"{folder} is not a folder that only you can use: remove it")
    return folder / "call"


def _address() -> str:
    return _place().read_text(encoding="ascii") if sys.platform == "win32" else str(_place())
