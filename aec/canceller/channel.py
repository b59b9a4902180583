"""One microphone channel's pipeline, and the Python that drives it."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from aec.canceller import pipeline
from aec.canceller.common.dsp import Reals, reals
from aec.canceller.common.framing import Framing, choose_framing
from aec.kernels.pinning import Table, pin, table_of
from aec.kernels.steps import Addresses, bind
from aec.settings import Settings

FRAMES = reals(1, 1)  # an example of the arrays that entries take
NO_STEPS = np.zeros(0, np.intp)


class Channel:
    """`process(mic, far, out)` is `pipeline.process` on this channel's state."""

    def __init__(self, settings: Settings, framing: Framing, column: int) -> None:
        self.pipeline = pipeline.new_pipeline(settings, framing, column)
        self._table = table_of(self.pipeline)
        self.process = self._compile(settings, framing)

    def native(self) -> tuple[Table, Any, Addresses]:
        """For a kernel that runs the pipeline itself: that, pinned, and its steps. It has none if Python drives it."""
        if isinstance(self.process, functools.partial):
            return self.process.args
        return self._table, pipeline_kind(), NO_STEPS

    def _compile(self, settings: Settings, framing: Framing) -> Callable[[Reals, Reals, Reals], bool]:
        return self._bind(pipeline.process, FRAMES, FRAMES, FRAMES)

    def _bind(self, entry: Any, *examples: Reals | int) -> Any:
        """Compile or load an entry, and give it the pipeline and its steps as the first three arguments."""
        return bind(entry, pipeline.STEPS, self._table, pipeline_kind(), *examples)


@functools.cache
def pipeline_kind() -> Any:
    """numba's type for a pipeline is slow to work out, and the same for all settings."""
    return pin(pipeline.new_pipeline(Settings(), choose_framing(Settings()), column=0))[1]
