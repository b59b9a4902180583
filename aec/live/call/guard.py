"""Keeping a call's streams on their devices.

PulseAudio moves streams to a new default device. If that is one of the call's own, it would feed itself.
"""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import Future

from aec.errors import RunError
from aec.live.call import pulse
from aec.live.devices.threads import spawn

# pactl would outlive a killed parent for ever, so a shell ends it when the parent's pipe closes.
_UNTIL_INPUT_ENDS = '"$@" & exec >&-; read -r _; kill -9 $!; wait'


@contextlib.contextmanager
def keep_in_place(owner: str) -> Iterator[Future[None]]:
    """Guards the streams tagged `aec.owner`, whose tags `aec.sink` and `aec.source` name their homes."""
    with subprocess.Popen(
        ["sh", "-c", _UNTIL_INPUT_ENDS, "sh", *pulse.command("subscribe")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=pulse.environment(),
        start_new_session=True,
    ) as subscriber:
        assert subscriber.stdout
        events = os.dup(subscriber.stdout.fileno())  # the thread's own, since it may outlast this block
        yield spawn(lambda: _watch(events, owner))


def _watch(descriptor: int, owner: str) -> None:
    with os.fdopen(descriptor, "rb", buffering=0) as events:
        while news := events.read(1 << 16):
            if re.search(rb"on (sink|source|server)", news):
                _send_home(owner, "sink", "sink-input")
                _send_home(owner, "source", "source-output")
    raise RunError("the sound server went away")


def _send_home(owner: str, kind: str, stream_kind: str) -> None:
    try:
        streams = [each for each in pulse.entries(f"{stream_kind}s") if each.get("aec.owner") == owner]
        numbers = {entry["Name"]: entry["#"] for entry in pulse.entries(f"{kind}s")}
    except RunError:  # a stalled server, which the streams' own watch deals with
        return
    for stream in streams:
        home = stream.get(f"aec.{kind}")
        if home and home not in numbers:
            raise RunError(f"the sound device {home!r} went away")
        if home and stream[kind.title()] != numbers[home]:
            with contextlib.suppress(RunError):  # the stream has just been reopened, on its own device
                pulse.pactl(f"move-{stream_kind}", stream["#"], home)
