"""What can be asked of a running call, by a command or by a key."""

import os
import threading
from dataclasses import asdict
from typing import Protocol

from aec.errors import InputError
from aec.live.call.control import Message
from aec.live.call.wiring import Wiring
from aec.live.engine.engine import Engine


class Routing(Protocol):
    @property
    def wiring(self) -> Wiring: ...

    def mute(self, muted: bool) -> None: ...


class Steering:
    def __init__(self, engine: Engine, routing: Routing, *, service: bool) -> None:
        self._engine, self._routing, self._service = engine, routing, service
        self._turn = threading.Lock()
        self._started = threading.Event()
        engine.on_start.append(self._started.set)

    def answer(self, request: Message) -> Message:
        with self._turn:
            match request:
                case {"command": "status"}:
                    pass
                case {"command": "mute", "muted": bool(muted)}:
                    self._routing.mute(muted)
                case {"command": "set", "denoise": bool() | None as denoise, "agc": bool() | None as agc}:
                    now = self._engine.settings
                    self._engine.switch(
                        denoise=now.denoise if denoise is None else denoise, agc=now.agc if agc is None else agc
                    )
                case {"command": "stop"}:
                    self._engine.stop()
                case _:
                    raise InputError("the running aec call does not know this command: restart it")
        return self.status()

    def status(self) -> Message:
        wiring, settings, figures = self._routing.wiring, self._engine.settings, asdict(self._engine.status)
        trouble = figures.pop("trouble")
        return {
            **wiring._asdict(),
            "warnings": [*wiring.all_warnings, *filter(None, [trouble])],
            "mistakes": wiring.all_warnings,  # the warnings that are about the set-up, and not the sound
            "denoise": settings.denoise,
            "agc": settings.agc,
            "process": os.getpid(),
            "service": self._service,
            "started": self._started.is_set(),
            **figures,
        }
