"""Marks for tests that need what some systems lack."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

WINDOWS = sys.platform == "win32"


def _can_link():
    """Windows lets few users make symbolic links, and Wine only pretends to."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            Path(folder, "link").symlink_to("target")
        except OSError:
            return False
        return os.path.lexists(Path(folder, "link"))


def posix_only(what):
    return pytest.mark.skipif(WINDOWS, reason=f"Windows has no {what}")


windows_only = pytest.mark.skipif(not WINDOWS, reason="only Windows does this")
needs_links = pytest.mark.skipif(not _can_link(), reason="symbolic links cannot be made here")
