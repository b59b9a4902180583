"""One microphone channel's pipeline, and the Python that drives it."""

from aec.canceller import pipeline
from aec.canceller.front.dsp import Reals, reals
from aec.canceller.front.framing import Framing
from aec.canceller.resizing import resized
from aec.kernels.jit import specialise
from aec.kernels.pinning import pin, table_of
from aec.settings import Settings


class Channel:
    def __init__(self, settings: Settings, framing: Framing, column: int) -> None:
        self.state = pipeline.new_pipeline(settings, framing, column)
        self.evidence = self.state.evidence  # of the last finished block
        self._table, self._kind = pin(self.state)
        self._run = specialise(pipeline.run, self._table, self._kind, *[reals(1, 1)] * 3, 0)
        if settings.domain == "time":
            from aec.canceller.time_domain import TimeDomainStage

            self._time_stage = TimeDomainStage(settings, framing)

    def process(self, mic: Reals, far: Reals, out: Reals) -> None:
        """All three are contiguous float32 of shape (frames, channels). Only this channel's column is filled."""
        position = 0
        while (position := self._run(self._table, self._kind, mic, far, out, position)) != pipeline.DONE:
            if self.state.scalars["pauses"]:
                self._time_stage.replace_estimate(self.state)
            else:
                state = resized(self.state)
                self.state, self._table = state, table_of(state)

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a running canceller cannot be copied or pickled; make a new one from its settings")
