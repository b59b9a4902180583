"""The relay's sending half and the sound server's player behind it, in simulated time."""

from functools import partial

import numpy as np

from aec.kernels.jit import entry, specialise
from aec.kernels.pinning import unpin
from aec.live.call.delivery import shape
from aec.live.call.loopback import BATCH_S


@entry
def _shape(table, kind, frames, underruns, now):
    return shape(unpin(table, kind), frames, underruns, now)


class Server:
    """It takes `cycle` frames at a time, or nothing if there are fewer."""

    def __init__(self, delivery, *, cycle, rate, first_cycle_s):
        self.fill, self.voice = 0, 0.0
        self._delivery, self._cycle, self._rate, self._next_cycle_s = delivery, cycle, rate, first_cycle_s
        self._shape = partial(specialise(_shape, *delivery.pinned, delivery._shaper.out, 0, 0.0), *delivery.pinned)
        self._underruns = self._unsteered = self._earlier = 0
        self._dry, self._answer = True, None

    def send(self, frames, now):
        while self._next_cycle_s < now:
            self._next_cycle_s += self._cycle / self._rate
            was_dry, self._dry = self._dry, self.fill < self._cycle
            self._underruns += self._dry and not was_dry
            self.fill -= 0 if self._dry else self._cycle
        shaper = self._delivery._shaper
        sent = shaper.out[: self._shape(frames, self._underruns, now)]
        self._earlier, self.fill = self.fill, self.fill + len(sent)
        self.voice += float(np.vdot(sent, sent))
        self._unsteered += len(frames)
        if shaper.own["urgent"] or self._unsteered >= BATCH_S * self._rate:
            self._unsteered = 0
            self._delivery.steer(self)

    def ask_fill(self):
        self._answer = self._earlier

    def answered_fill(self):
        answer, self._answer = self._answer, None
        return answer
