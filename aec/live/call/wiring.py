"""How a running call is connected, on any system."""

from typing import NamedTuple


class Wiring(NamedTuple):
    microphone: str | None = None  # the real one
    loudspeakers: tuple[str, ...] = ()
    offered_as: str | None = None  # the microphone that apps are to select
    muted: bool = False
    apps: tuple[str, ...] | None = None  # that record from it; None where the system does not tell
    raw_apps: tuple[str, ...] = ()  # that record from a real microphone
    warnings: tuple[str, ...] = ()

    @property
    def all_warnings(self) -> tuple[str, ...]:
        advice = f"so its echo is not cancelled and aec mute does not silence it: select {self.offered_as} in it."
        return *(f"{app} records from the raw microphone, {advice}" for app in self.raw_apps), *self.warnings
