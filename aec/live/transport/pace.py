"""Keeping a buffer between two clocks as short as is safe."""

import math
from collections import deque

MARGIN_STEP_S = 0.01  # the margin grows when a hiccup runs the buffer dry,
NEEDED_S = 30.0  # stays for this long after most of it was needed,
MARGIN_MEMORY_S = 45.0  # and then shrinks with this time constant
MAX_MARGIN_S = 0.06
INCIDENT_S = 2.0  # one upset makes several gaps in a row
CONTENT_S = 0.004  # slack beyond the margin that is left alone, so that devices on one clock are not resampled
WINDOW_S = 0.5
WINDOWS = 3  # how long a late block is remembered
CORRECTION_S = 2.5  # its time constant
MAX_CORRECTION = 0.003  # five cents of pitch, and several times any real clock's error


class Pace:
    """The speed at which to write to a buffer, from the slack that is seen in it.

    The slack's recent minimum is delay that serves no purpose or, below the margin, a warning of running dry,
    and the speed is trimmed in proportion. More than `excess_s` beyond the margin is to be cut out instead.
    """

    def __init__(self, *, margin_s: float, excess_s: float, most_margin_s: float = MAX_MARGIN_S) -> None:
        self.speed = 1.0
        self.margin_s = self._least_margin_s = margin_s
        self._excess_s, self._most_margin_s = excess_s, most_margin_s
        self._grown_at = -math.inf
        self._least_slack_s = math.inf
        self._slacks_s: deque[float] = deque(maxlen=WINDOWS)
        self._window_s = self._unneeded_s = 0.0

    def see(self, slack_s: float) -> None:
        self._least_slack_s = min(self._least_slack_s, slack_s)

    def ran_dry(self, now: float, *, pause_s: float) -> None:
        # No margin would have covered a longer pause, so it is no reason for more delay.
        if pause_s < MAX_MARGIN_S and now - self._grown_at > INCIDENT_S:
            self.margin_s = max(self.margin_s, min(self._most_margin_s, self.margin_s + MARGIN_STEP_S))
            self._grown_at, self._unneeded_s = now, 0.0

    def advance(self, written_s: float) -> float:
        """Count sound that was written, and return the seconds to cut out."""
        self._window_s += written_s
        if self._window_s < WINDOW_S - 1e-9 or self._least_slack_s == math.inf:
            return 0.0
        self._slacks_s.append(self._least_slack_s)
        self._least_slack_s, self._window_s = math.inf, 0.0
        self._unneeded_s = self._unneeded_s + WINDOW_S if self._slacks_s[-1] > self.margin_s / 2 else 0.0
        if self._unneeded_s > NEEDED_S:
            self.relax(WINDOW_S)
        excess_s = min(self._slacks_s) - self.margin_s
        if excess_s > self._excess_s:
            self.forget()
            return excess_s - CONTENT_S / 2
        error_s = excess_s - min(max(excess_s, 0), CONTENT_S)
        self.speed = 1 + min(max(error_s / CORRECTION_S, -MAX_CORRECTION), MAX_CORRECTION)
        return 0.0

    def relax(self, seconds: float) -> None:
        """So long has passed with no need for the margin."""
        self.margin_s += (self.margin_s - self._least_margin_s) * math.expm1(-seconds / MARGIN_MEMORY_S)

    def forget(self) -> None:
        """The slack has jumped."""
        self._slacks_s.clear()
        self._least_slack_s, self.speed = math.inf, 1.0
