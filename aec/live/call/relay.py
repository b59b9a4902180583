"""The way of every block of `aec call` on Linux: receive, cancel, send.

One kernel runs a whole batch of blocks. So they cost no Python, and never wait for a thread that holds the GIL.
"""

from typing import Any

import numpy as np

from aec.canceller.buffers import finished_span
from aec.canceller.canceller import EchoCanceller, native
from aec.canceller.channel import NO_STEPS, pipeline_kind
from aec.canceller.pipeline import pass_through
from aec.kernels.jit import entry, specialise
from aec.kernels.pinning import Table, unpin
from aec.kernels.steps import Addresses
from aec.live.call.delivery import Delivery, shape
from aec.live.call.intake import Intake, receive
from aec.live.devices import libpulse
from aec.live.devices.device import Samples
from aec.live.devices.libpulse import Player, Playing


class Relay:
    """Leaves the canceller's output in `out`, at the places of its input in the intake."""

    def __init__(self, intake: Intake, delivery: Delivery, *, block: int) -> None:
        """`intake` is an example: any other can be run too."""
        self.out = np.zeros((len(intake.mic) + block, 1), np.float32)
        self._delivery, self._nobody = delivery, Playing()
        self._least = block // 2 + 1  # or streams that are out of step would have the canceller run twice a block
        pipeline = np.zeros(0, np.int64), pipeline_kind(), NO_STEPS
        examples = *intake.pinned, *pipeline, *delivery.pinned, self._nobody, self.out, 0, 0.0, 0, 0, 0
        self._run = specialise(_run, *examples)

    def run(
        self, intake: Intake, canceller: EchoCanceller, player: Player | None, span: range, *, timeout_s: float
    ) -> int:
        """Return how many frames have passed, once they cover `span`, one is late, or none comes for `timeout_s`."""
        playing = player.playing if player else self._nobody
        parts = *intake.pinned, *native(canceller), *self._delivery.pinned, playing, self.out, self._least, timeout_s
        start, end = self._run(*parts, span.start, span.start, span.stop)
        while start < end:  # the time-domain filters are driven from Python
            self.out[start:end] = canceller.process(mic=intake.mic[start:end], far=intake.far[start:end])
            start, end = self._run(*parts, start, end, span.stop)
        if player:
            self._delivery.steer(player)
        return end - span.start


@entry
def _run(
    intake_table: Table,
    intake_type: Any,
    pipeline_table: Table,
    pipeline_type: Any,
    steps: Addresses,
    shaper_table: Table,
    shaper_type: Any,
    playing: Playing,
    out: Samples,
    least: int,
    timeout_s: float,
    start: int,
    end: int,
    stop: int,
) -> tuple[int, int]:
    """`out[start:end]` has just been filled. Without `steps`, return the next such span for the caller to fill."""
    intake, shaper = unpin(intake_table, intake_type), unpin(shaper_table, shaper_type)
    pipeline = unpin(pipeline_table, pipeline_type)
    while True:
        first, last = finished_span(pipeline.buffers, out, start, end)
        if first < last and playing.stream:
            count = shape(shaper, out[first:last], playing.underruns, libpulse.monotonic(intake.native))
            libpulse.write(intake.native, playing, shaper.out[:count])
        if end >= stop or shaper.own.urgent:
            return end, end
        start, end = end, end + receive(intake, end, least, timeout_s)
        if start == end or not len(steps):
            return start, end
        pass_through(pipeline, steps, intake.mic[start:end], intake.far[start:end], out[start:end])
