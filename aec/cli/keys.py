"""Single keys from the terminal, without waiting for them."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

if sys.platform == "win32":
    import msvcrt

    @contextlib.contextmanager
    def key_presses() -> Iterator[Callable[[], str]]:
        yield lambda: msvcrt.getwch() if msvcrt.kbhit() else ""

else:
    import select
    import termios
    import tty

    @contextlib.contextmanager
    def key_presses() -> Iterator[Callable[[], str]]:
        """Yield a function that gives what has been typed. A job in the background would be stopped for reading."""
        usual = None

        def typed() -> str:
            nonlocal usual
            with contextlib.suppress(OSError, termios.error):  # the terminal has closed
                if os.tcgetpgrp(0) == os.getpgrp():
                    if (mode := termios.tcgetattr(0))[tty.LFLAG] & termios.ICANON:  # at first, and after Ctrl-Z
                        usual = mode
                        tty.setcbreak(0)
                    if select.select([0], [], [], 0)[0]:
                        return os.read(0, 64).decode(errors="ignore")
            return ""

        try:
            yield typed
        finally:
            with contextlib.suppress(OSError, termios.error):
                if usual and os.tcgetpgrp(0) == os.getpgrp():
                    termios.tcsetattr(0, termios.TCSAFLUSH, usual)
