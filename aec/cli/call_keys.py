"""The keys on the screen of `aec call`, and the line that shows their state."""

import contextlib
from typing import Self

from rich.text import Text

from aec.cli.keys import key_presses
from aec.cli.printing import plain, print_warning
from aec.errors import InputError, RunError
from aec.live.call.control import Message
from aec.live.call.steering import Steering


class CallKeys(contextlib.ExitStack):
    def __init__(self, steering: Steering) -> None:
        super().__init__()
        self._steering = steering

    def __enter__(self) -> Self:
        self._typed = self.enter_context(key_presses())
        return self

    def footer(self) -> Text:
        """Act on what has been typed, and give the line. Only a terminal's display asks for it."""
        typed = self._typed()
        for key in typed.lower() if len(typed) <= 2 else "":  # not an arrow's escape sequence, or pasted text
            self._press(key)
        call = self._steering.status()
        line = Text.assemble(
            ("MUTED", "bold white on red") if call["muted"] else ("Not muted", "bold green"),
            f"   m: {'unmute' if call['muted'] else 'mute'}",
            f"   d: noise removal is {'on' if call['denoise'] else 'off'}",
            f"   a: gain control is {'on' if call['agc'] else 'off'}",
        )
        return Text("\n").join([line, *(Text(plain(mistake), style="bold yellow") for mistake in call["mistakes"])])

    def _press(self, key: str) -> None:
        call = self._steering.status()
        requests: dict[str, Message] = {
            "m": {"command": "mute", "muted": not call["muted"]},
            "d": {"command": "set", "denoise": not call["denoise"], "agc": None},
            "a": {"command": "set", "denoise": None, "agc": not call["agc"]},
        }
        try:
            if key in requests:
                self._steering.answer(requests[key])
        except (InputError, RunError) as error:
            print_warning(str(error))
