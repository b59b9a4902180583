"""Standard streams that are closed or full cost no result and give no traceback."""

import contextlib
import errno
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from aec.cli.printing import print_error


@contextlib.contextmanager
def usable_streams() -> Iterator[None]:
    # Opened in this order, each takes its own number back, which an output file would otherwise get.
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    try:
        yield
    except OSError as error:  # a file's errors have been put into words by now, and click deals with a closed pipe
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        print_error(f"cannot print the result: {os.strerror(error.errno).lower()}")
        sys.exit(1)
    finally:
        _drop_unwritten(sys.stdout)
        _drop_unwritten(sys.stderr)


def _drop_unwritten(stream: TextIO) -> None:
    """Or Python would try again on its way out, and complain."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
