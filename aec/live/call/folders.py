"""Where `aec call` keeps things."""

import os
import sys
import tempfile
from pathlib import Path


def config_folder() -> Path:
    """Where Linux looks for what starts at login."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def state_folder() -> Path:
    """For what outlasts a login."""
    usual = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_STATE_HOME")
    return Path(usual or Path.home() / ".local/state", "aec")


def runtime_folder() -> Path:
    """For the address of the running call."""
    if sys.platform == "win32":
        return state_folder() / "running"
    return Path(os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir(), f"aec-{os.getuid()}")
