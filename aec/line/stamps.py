"""Reads the packets' time stamps as evidence of lost, late and repeated sound."""

import logging
import math

ERROR_S = 0.002  # stamps in whole milliseconds are this far from exact
LATEST_S, LONGEST_GAP_S = 0.5, 10.0  # beyond these, the stamps have started again
ON_TRIAL = 25  # if none of the first so many follows on from the last, they are not in seconds


class Stamps:
    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._expected: int | None = None  # the stamp that would follow on, in samples
        self._proven = False
        self._tried = 0
        self._last_step = 0, 0  # as it was stamped, and as it was obeyed
        self.trusted = False  # whether the last chunk's place is known from its stamp

    def step(self, timestamp_s: float | None, count: int, *, echo_under_way: bool) -> int:
        """The samples between the end of the last chunk and the start of this one, which has `count` of them."""
        self.trusted = timestamp_s is not None and (self._proven or self._tried < ON_TRIAL)
        if timestamp_s is None:
            self._expected = None if self._expected is None else self._expected + count
            return 0
        stamp = round(timestamp_s * self._rate)
        expected, self._expected = self._expected, stamp + count
        if expected is None:
            return 0
        (last, obeyed), self._last_step, step = self._last_step, (0, 0), stamp - expected
        if abs(step) < ERROR_S * self._rate:
            self._expected, self._proven = expected + count, True
            return 0
        if abs(step + last) < ERROR_S * self._rate:  # the last stamp was a stray one
            return -obeyed
        if not (self._proven or self._is_on_trial()):
            return 0
        # A caller may send nothing for long, but not while the agent's echo fills the microphone.
        longest_s = math.inf if self._proven and not echo_under_way else LONGEST_GAP_S
        self.trusted = -LATEST_S <= step / self._rate <= longest_s
        self._last_step = step, step * self.trusted
        return step * self.trusted

    def _is_on_trial(self) -> bool:
        self._tried += 1
        if self._tried == ON_TRIAL:
            logging.getLogger("aec").warning(
                "Warning: no timestamp_s follows on from the last, so they are ignored. Give seconds, or None."
            )
        return self._tried < ON_TRIAL
