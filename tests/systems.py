"""Marks and checks for tests that need what some systems lack."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

WINDOWS = sys.platform == "win32"


def require(present, what):
    """Skip the test or the module without it. CI has everything, so there a skip would hide a broken check."""
    if not present and os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    if not present:
        pytest.skip(f"{what} is missing", allow_module_level=True)


def public_data(name):
    """A folder of public recordings, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared/data" / name
    require(folder.is_dir(), f"../shared/data/{name}")
    return folder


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
