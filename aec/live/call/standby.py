"""A small process that sleeps until `aec call` has ended, however that came about, and then sees to `aec_microphone`.

While that is muted or in use, it stays and carries the real microphone. Once it is neither, it is removed.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

from aec.errors import RunError
from aec.live.call import virtual
from aec.live.call.choice import microphone_choice
from aec.live.call.graph import GraphWatch
from aec.live.call.news import News
from aec.live.call.scene import Scene
from aec.live.call.server import ANSWER_LIMIT_S, CLIENT, Server, connect, is_pipewire, processes_named, pulsectl
from aec.live.devices.threads import within

STANDBY = "aec call (standby)"
TICK_S = 0.25


@contextlib.contextmanager
def waiting(input_device: str | None) -> Iterator[None]:
    """It wakes when its input closes. A session of its own keeps it from the signals that end a terminal's jobs."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(os.getpid()), input_device or "default"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        cwd="/",
        start_new_session=True,
    )
    with child.stdin or contextlib.nullcontext():
        yield


def await_leaving(server: Server) -> None:
    """A standby leaves when it sees a new run, and must not remove what that is about to take over."""
    deadline = time.monotonic() + ANSWER_LIMIT_S
    while processes_named(server, STANDBY) and time.monotonic() < deadline:
        time.sleep(TICK_S / 5)


def set_mute(muted: bool) -> bool:
    """Of `aec_microphone`, whether or not a canceller is behind it. Return whether it is there."""

    def ask() -> bool:
        with connect("aec mute") as server:
            scene = Scene(server)
            if scene.cleaned:
                virtual.gather_mutes(server, scene)
                server.mute(scene.cleaned, muted)
            return bool(scene.cleaned)

    try:
        return within(ANSWER_LIMIT_S, ask)
    except TimeoutError:
        raise RunError("the sound server does not answer") from None
    except (pulsectl().PulseError, pulsectl().PulseDisconnected):
        return False


def stand_by(ended_run: str, input_device: str | None, *, last_look: threading.Event) -> bool:
    """Until the devices can go, a new run takes over, or `last_look` is set. Return whether they are still there."""
    choice = microphone_choice(input_device)
    with connect(STANDBY) as server:
        news = News(server)
        with GraphWatch(wanted=is_pipewire(server), on_change=news.announce) as watch:
            while True:
                last = last_look.is_set()
                changed = news.wait(TICK_S) or last
                if set(processes_named(server, CLIENT)) - {ended_run}:
                    return True
                if changed:
                    scene = Scene(server, watch.graph)
                    # PulseAudio may drop aec_microphone with a microphone that is unplugged, so a muted one has none.
                    closed = scene.cleaned and scene.cleaned.mute and not last
                    microphone = None if closed else choice.pick(scene.real_sources, news.defaults()[0])
                    if not (stays := virtual.step_aside(server, scene, microphone)) or last:
                        return stays


def _main(ended_run: str, input_device: str) -> None:
    asked_to_end = threading.Event()  # as systemd asks every process of a unit that it stops
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        signal.signal(number, lambda *_: asked_to_end.set())
    pulsectl()  # now, since an uninstall may have taken it by then
    sys.stdin.buffer.read()
    stand_by(ended_run, input_device, last_look=asked_to_end)


if __name__ == "__main__":
    _main(*sys.argv[1:])
