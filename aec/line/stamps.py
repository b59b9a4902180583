"""Reads the packets' time stamps as evidence of lost, late and repeated sound."""

import logging

ERROR_S = 0.002  # stamps in whole milliseconds are this far from exact
LONGEST_STEP_S = 10.0  # a longer one may be a stray stamp, or stamps that start again
ON_TRIAL = 25  # if none of the first so many follows on from the last, they are not in seconds


class Stamps:
    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._expected: int | None = None  # the stamp that would follow on, in samples
        self._proven = False
        self._tried = 0
        self.trusted = False  # whether the last chunk's place is known from its stamp

    def step(self, timestamp_s: float | None, count: int, *, echo_under_way: bool) -> int:
        """The samples between the end of the last chunk and the start of this one, which has `count` of them."""
        self.trusted = timestamp_s is not None and (self._proven or self._tried < ON_TRIAL)
        if timestamp_s is None:
            self._expected = None if self._expected is None else self._expected + count
            return 0
        expected, stamp = self._expected, round(timestamp_s * self._rate)
        if expected is not None and abs(stamp - expected) < ERROR_S * self._rate:
            self._expected, self._proven = expected + count, True
            return 0
        self._expected = stamp + count
        if expected is None or not (self._proven or self._is_on_trial()):
            return 0
        step = stamp - expected
        # A caller may send nothing for long, but not while the agent's echo fills the microphone.
        long_silence = step > 0 and self._proven and not echo_under_way
        self.trusted = abs(step) <= LONGEST_STEP_S * self._rate or long_silence
        return step if self.trusted else 0

    def _is_on_trial(self) -> bool:
        self._tried += 1
        if self._tried == ON_TRIAL:
            logging.getLogger("aec").warning(
                "Warning: no timestamp_s follows on from the last, so they are ignored. Give seconds, or None."
            )
        return self._tried < ON_TRIAL
