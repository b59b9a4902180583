"""A live stream's ERLE, by the same meter as a file's."""

import contextlib
from collections.abc import Callable, Iterator

from aec.live.engine.engine import Engine, Signals
from aec.live.outlets.background import in_background
from aec.measure import Erle
from aec.measure.erle_process import ErleProcess


class ErleOutlet:
    def __init__(self, engine: Engine) -> None:
        self._meter = ErleProcess(sample_rate=engine.settings.sample_rate)
        in_background(engine, self._feeding(), name="the ERLE measurement")

    def finish(self) -> Erle:
        """Call this once the engine has closed."""
        return self._meter.erle

    @contextlib.contextmanager
    def _feeding(self) -> Iterator[Callable[[Signals], None]]:
        with self._meter as meter:
            yield lambda block: meter.feed(**block._asdict())
