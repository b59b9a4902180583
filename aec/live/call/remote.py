"""Muting, stopping and removing `aec call` from another process."""

import contextlib
import shutil
import sys
import threading
import time

from aec.errors import InputError, RunError
from aec.live.call import control, standby, virtual
from aec.live.call.choice import DefaultMicrophone
from aec.live.call.folders import runtime_folder, state_folder
from aec.live.call.scene import MICROPHONE, Scene
from aec.live.call.server import connect, defaults, pulsectl

STOP_LIMIT_S = 10.0


def mute(muted: bool) -> control.Message | None:
    """Return the call's status, or None if only its `aec_microphone` could be reached."""
    done = False
    if sys.platform == "linux":  # first, so that a call that hangs delays nothing
        with contextlib.suppress(RunError):
            done = standby.set_mute(muted)
    try:
        return control.ask("mute", muted=muted)
    except RunError:
        if not done:
            raise
    if not muted:
        release_devices()
    return None


def stop() -> None:
    """Return once no call runs."""
    deadline = time.monotonic() + STOP_LIMIT_S
    with contextlib.suppress(control.NotRunningError):
        while time.monotonic() < deadline:
            control.ask("stop")
            time.sleep(0.1)
        raise RunError("aec call does not stop")


def release_devices() -> None:
    """Do once what the standby does, which systemd ends together with its unit."""
    if sys.platform == "linux":
        (at_once := threading.Event()).set()
        with _if_there_is_a_server():
            standby.stand_by("", None, last_look=at_once)


def reset_microphone() -> None:
    """Or the server would remember `aec_microphone` as the default, or as muted. Refuses while it is in use."""
    if sys.platform == "linux":
        with _if_there_is_a_server(), connect("aec uninstall") as server:
            scene, (default, _) = Scene(server), defaults(server)
            if apps := scene.listeners(paused_too=True):
                raise InputError(f"{MICROPHONE} is in use by {', '.join(apps)}: end the call first")
            if default == MICROPHONE and (microphone := DefaultMicrophone().pick(scene.real_sources, default)):
                server.default_set(microphone)
            if scene.cleaned:
                server.mute(scene.cleaned, False)


def remove_traces() -> None:
    """The virtual devices, and all files of `aec call`."""
    if sys.platform == "linux":
        with _if_there_is_a_server(), connect("aec uninstall") as server:
            virtual.remove(server)
    for folder in runtime_folder(), state_folder():
        shutil.rmtree(folder, ignore_errors=True)


def _if_there_is_a_server() -> contextlib.suppress:
    try:
        return contextlib.suppress(pulsectl().PulseError, pulsectl().PulseDisconnected)
    except RunError:  # no library to reach one with
        return contextlib.suppress(RunError)
