"""A live stream's ERLE, by the same meter as a file's."""

import contextlib

from aec.live.engine.engine import Engine, Signals
from aec.live.outlets.background import in_background
from aec.measure import Erle, ErleMeter


class ErleOutlet:
    def __init__(self, engine: Engine) -> None:
        self._meter = ErleMeter(sample_rate=engine.settings.sample_rate)
        in_background(engine, contextlib.nullcontext(self._feed), name="the ERLE measurement")

    def finish(self) -> Erle:
        """Call this once the engine has closed."""
        return self._meter.finish()

    def _feed(self, block: Signals) -> None:
        self._meter.feed(mic=block.mic, out=block.out, far=block.far)
