"""One channel of the mic: notices when its canceller is learning, and has those passages heard again."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from aec.canceller.canceller import EchoCanceller, Stats
from aec.canceller.in_step import Frames
from aec.canceller.timeline import Timeline
from aec.hindsight.listener import MOST_SHIFT_S, Listener

STEP_S = 0.125  # between looks at the canceller's state
LEARNING_S = 6.0  # of the far end alone with a path that fits, after which there is little more to learn
LEAST_LEARNING_S = 1.0  # a path that held for less is not worth a second hearing
SETTLED_S = 2.0  # until so much is learned, the path changes and the lock wavers by learning alone
LONGEST_PASSAGE_S = 20.0
NOTICE_S = 2.5  # from a change until the canceller's state shows it
JUMP_MS = 5.0  # the strongest arrival hops by less between reflections
NEW_ROOM = 0.1  # the share by which a path changes in a second, when the room has
HEADSET = 0.1  # of the later echo: with less of it before, no loudspeaker was in use yet
FADE_S = 0.008
WORSE = 4.0  # a second hearing that leaves this many times the power of the first has gone wrong
_STEPS_PER_PATH, _KEPT_PATHS = 8, 4  # so the oldest that is kept is from before any change not yet noticed


@dataclass
class _Passage:
    start: int  # no later than the trouble
    noticed: int
    old_path: Frames | None  # from before the trouble; None at the far end's first sound
    found: int = 0  # where an echo was first found, if that was within the passage
    fitted: int = 0  # samples of far sound, since, for which the canceller has had a path that fits
    learned: int = 0  # those of them without the local voice


class Lane:
    """Write to `mic`, call `advance`, and read `out` up to `settled`. Positions count samples of the recording."""

    def __init__(self, canceller: EchoCanceller, far: Timeline) -> None:
        self.mic, self.out, self._far = Timeline(1), Timeline(1), far
        self._listener = Listener(canceller, far=far, mic=self.mic)
        self._settings, self._latency = canceller.settings, canceller.latency
        self._step = self._samples(STEP_S)
        self._stats, self._paths = canceller.stats, deque([self._listener.path()] * _KEPT_PATHS, _KEPT_PATHS)
        self._passage: _Passage | None = None
        self._opened = False
        self._far_heard = False  # since the last path was kept; a path changes only by far sound
        self._sure: deque[int] = deque(maxlen=round(2 * LONGEST_PASSAGE_S / STEP_S))  # ends of steps without a voice
        self._replayed = 0  # where the last replay ended
        self._spent = 0  # samples heard in replays

    @property
    def settled(self) -> int:
        return min(self.out.end, self._passage.start if self._passage else self._earliest_start())

    def advance(self) -> None:
        while self._listener.position + self._step + self._samples(MOST_SHIFT_S) <= self.mic.end:
            self._hear_step()

    def finish(self) -> None:
        while self._listener.position + self._step <= self.mic.end:
            self._hear_step()
        self._hear(self.mic.end)
        if self._passage:
            self._replay(self._passage, self._listener)
        self._hear(self.mic.end + self._latency)

    def _samples(self, seconds: float) -> int:
        return round(seconds * self._settings.sample_rate)

    def _earliest_start(self) -> int:
        return max(self._replayed, self._listener.position - self._samples(NOTICE_S))

    def _hear(self, stop: int) -> None:
        at = self._listener.position - self._latency
        self.out.write(self._listener.hear(stop), at)

    def _hear_step(self) -> None:
        self._hear(position := self._listener.position + self._step)
        before, now, passage = self._stats, self._listener.canceller.stats, self._passage
        self._stats, changed = now, _has_jumped(before, now)
        if now.delay_ms is not None and not (before.near_talking or now.near_talking):
            self._sure.append(position - self._latency)
        self._far_heard |= now.far_talking
        path_is_due = position % (_STEPS_PER_PATH * self._step) == 0
        path = self._listener.path() if path_is_due and self._far_heard else self._paths[-1]
        if not changed and (not passage or passage.learned >= self._samples(SETTLED_S)):
            changed = before.locked and not now.locked
            if path is not self._paths[-1] and now.locked:
                changed = self._listener.change_between(self._paths[-1], path) > NEW_ROOM
        # A newly found echo counts however briefly it held: a device's own canceller may soon remove its direct sound.
        if passage and changed and (passage.found or passage.fitted >= self._samples(LEAST_LEARNING_S)):
            earliest = max(passage.noticed, position - self._samples(NOTICE_S / 2))
            old_path = self._paths[-2] if self._paths[-2].any() else self._paths[-1]
            self._replay_afresh(passage, self._listener.turning_point(old_path, earliest, position))
            self._passage = _Passage(self._replayed, position, old_path)
        elif passage:
            self._follow(passage, before, now)
        elif now.far_talking and not self._opened:
            self._passage, self._opened = _Passage(self._earliest_start(), position, None), True
        elif changed:
            self._passage = _Passage(self._earliest_start(), position, self._paths[0])
        if path_is_due:
            self._paths.append(path)
            self._far_heard = False

    def _follow(self, passage: _Passage, before: Stats, now: Stats) -> None:
        position = self._listener.position
        if before.delay_ms is None and now.delay_ms is not None:
            passage.found = passage.found or position
        passage.fitted += self._step * (now.far_talking and now.locked)
        passage.learned += self._step * (now.far_talking and now.locked and not now.near_talking)
        if passage.learned >= self._samples(LEARNING_S) or position - passage.start >= self._samples(LONGEST_PASSAGE_S):
            self._replay(passage, self._listener)
            self._stats = self._listener.canceller.stats
            self._paths.extend([self._listener.path()] * _KEPT_PATHS)

    def _replay_afresh(self, passage: _Passage, stop: int) -> None:
        """The echo has changed again, and the canceller with it. So a new one learns the passage, if time allows."""
        start = passage.start if passage.old_path is None else passage.noticed
        if self._spent <= start and stop > max(start, passage.found):
            listener = Listener(EchoCanceller(**vars(self._settings)), far=self._far, mic=self.mic, position=start)
            self._spent += len(listener.hear(stop))
            self._replay(passage, listener)
        self._replayed = stop

    def _replay(self, passage: _Passage, listener: Listener) -> None:
        stop, start, old_path = listener.position, passage.start, passage.old_path
        if old_path is not None:
            start = listener.turning_point(old_path, start, passage.noticed)
        elif passage.found:
            turn = listener.turning_point(no_path := 0 * listener.path(), passage.noticed, passage.found)
            long_before = turn - passage.noticed > self._samples(LEAST_LEARNING_S)
            if long_before and listener.echo_share(passage.noticed, turn) < HEADSET * listener.echo_share(turn, stop):
                self._replay_afresh(replace(passage, found=0), turn)
                start, old_path = turn, no_path
        if old_path is None or listener.canceller.stats.locked:
            listener.wind_back(start, old_path=listener.path() if old_path is None else old_path, hush=self._hush())
            self._lay_over(listener.hear(stop)[self._latency :], start)
            self._spent += stop - start
        self._passage, self._replayed = None, max(start, stop - self._latency)

    def _hush(self) -> Frames:
        """The quietest step of the opening's output."""
        count = np.clip(self.out.end // self._step, 1, round(LONGEST_PASSAGE_S / STEP_S))
        steps = self.out.read(0, count * self._step).reshape(count, -1, 1)
        return steps[np.square(steps).sum(axis=(1, 2)).argmin()]

    def _lay_over(self, second: Frames, start: int) -> None:
        """Fade from the first hearing to the second, and back wherever the first goes on, or did clearly better."""
        out, fade = self.out.read(start, max(0, self.out.end - start)), self._samples(FADE_S)
        first, shares = out[: len(second)], np.ones((len(second), 1), np.float32)
        steps = ((max(0, end - start - self._step), end - start) for end in self._sure if end > start)
        kept = [(a, b) for a, b in steps if np.sum(second[a:b] ** 2) > WORSE * np.sum(first[a:b] ** 2)]
        kept += [(0, 0)] * (start > 0) + [(len(second), len(second))] * (len(out) > len(second))
        for a, b in kept:
            near = np.arange(max(0, a - fade), min(len(second), b + fade))
            shares[near, 0] = np.minimum(shares[near, 0], np.maximum(a - near, near + 1 - b).clip(0) / fade)
        first += shares * (second - first)
        self.out.write(out, start)


def _has_jumped(before: Stats, now: Stats) -> bool:
    if before.delay_ms is None or now.delay_ms is None:
        return before.delay_ms is not now.delay_ms
    return abs(now.delay_ms - before.delay_ms) > JUMP_MS
