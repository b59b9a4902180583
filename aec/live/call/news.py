"""Knowing when the sound server's devices, defaults or streams have changed.

PipeWire can fail to tell a running client of a new default, and then goes on answering it with the old one. So the
defaults are asked over a new connection, and asked again after anything that may have come with such a change.
"""

import time
from collections import deque
from typing import Any

from aec.live.call.server import Server, connect, defaults, pulsectl

BURST_S = 0.03  # events come in bursts, and one look does for all
_ASKER = "aec call (defaults)"
_CHANGES = "server", "sink", "source", "sink_input", "source_output"
_HINTS = ("client",)  # a command that has set a default


class News:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._changed, self._hinted = True, False
        self._defaults: tuple[str | None, str | None] = None, None
        self._askers: deque[int] = deque(maxlen=16)
        server.event_callback_set(self._note)
        server.event_mask_set(*_CHANGES, *_HINTS)

    def wait(self, timeout_s: float, burst_s: float = BURST_S) -> bool:
        """Whether something has changed since this was last true."""
        if not self._changed:
            self._server.event_listen(timeout_s)
        if self._changed:
            time.sleep(burst_s)
            self._server.server_info()  # takes in the burst's other events, which would bring another look
        if self._hinted and not self._changed:
            self._hinted, known = False, self._defaults
            return self.defaults() != known
        changed, self._changed = self._changed, False
        return changed

    def announce(self) -> None:
        """From any thread: something has changed that the server does not tell."""
        self._changed = True
        self._server.event_listen_stop()

    def defaults(self) -> tuple[str | None, str | None]:
        """The names of the default source and sink."""
        with connect(_ASKER) as asker:
            self._askers.extend(client.index for client in asker.client_list() if client.name == _ASKER)
            self._defaults = defaults(asker)
        return self._defaults

    def _note(self, event: Any) -> None:
        if event.facility == "client" and event.index in self._askers:
            return
        self._hinted = True
        if event.facility in _CHANGES:
            self._changed = True
            raise pulsectl().PulseLoopStop
