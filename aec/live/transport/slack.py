"""Trading delay for steadiness while a device keeps having trouble, and taking the delay back when it has none."""

import math

from aec.live.devices.device import Device, Direction

INCIDENT_S = 1.5  # one upset makes several gaps in a row
RELAPSE_S = 20.0  # trouble that is back this soon is no accident, but too short a buffer
CALM_S = 60.0  # without trouble, before a shorter buffer is tried again
BACK_OFF = 8  # each try costs a gap, so a failed one puts off the next


class Slack:
    """Chooses a device's buffers. A method that returns True has changed `device`, which is then to be reopened."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._leaner: list[tuple[Device, Direction]] = []  # what each lengthening replaced, and why
        self._on_trial: Direction | None = None
        self._incidents = {"input": -math.inf, "output": -math.inf}
        self._troubled = self._shrunk = -math.inf
        self._calm_s = CALM_S

    def grow(self, direction: Direction, now: float) -> bool:
        """Report gaps in the output, or a backlog in the input."""
        self._troubled = now
        since_s = now - self._incidents[direction]
        if direction == "output" and since_s < INCIDENT_S:
            return False
        self._incidents[direction] = now
        shrunk_in_vain = direction == self._on_trial and now - self._shrunk < RELAPSE_S
        if not ((since_s < RELAPSE_S or shrunk_in_vain) and (roomier := self.device.with_more_slack(direction))):
            return False
        if shrunk_in_vain:
            self._calm_s *= BACK_OFF
            self._on_trial = None
        self._leaner.append((self.device, direction))
        self.device = roomier
        return True

    def shrink(self, now: float) -> bool:
        if not self._leaner or now - max(self._troubled, self._shrunk) < self._calm_s:
            return False
        self.device, self._on_trial = self._leaner.pop()
        self._shrunk = now
        return True
