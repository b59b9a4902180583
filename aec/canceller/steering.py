"""What a caller that knows more than the samples can tell a mono canceller, and ask it, between two blocks."""

from typing import Any

from aec.canceller.canceller import EchoCanceller
from aec.canceller.common.nest import signals


class Steering:
    """A record's fields are reached far faster by name than as attributes, and these are read for every packet."""

    def __init__(self, canceller: EchoCanceller) -> None:
        pipeline: Any = canceller._channels[0].pipeline
        self._state, self._notice, self._meter = pipeline.state, pipeline.locator.notice, pipeline.meter
        self._talk = [signal for _, signal in signals(pipeline.suppressor.talk)]
        self._buffers, self._framing = pipeline.buffers.scalars, canceller._framing

    def announce_jump(self, samples: int) -> None:
        """From the next sample on, the echo comes so much later."""
        ahead = self._buffers["filled"] + self._framing.lookahead
        self._notice["samples"] += samples
        self._notice["block"] = self._state["blocks"] + 1 + ahead // self._framing.block

    def announce_doubt(self) -> None:
        """The echo may have jumped by any amount, so the filter has to prove itself again."""
        self._state["misfit_blocks"], self._state["working_blocks"] = self._state["has_kept"], 0

    def expect_slips(self, samples: int) -> None:
        """Sound may be lost or repeated unseen, in multiples of this length. Zero if it may not."""
        self._state["slip"] = samples

    def end_talk(self) -> None:
        """Whoever talked has stopped, in a pause that the canceller was not given."""
        for signal in self._talk:
            signal[...] = 0

    @property
    def delay(self) -> int | None:
        """Of the next sample's echo, in samples."""
        if not self._state["found"]:
            return None
        return int(self._state["lag"]) + int(self._notice["samples"]) - self._framing.lookahead

    @property
    def explains_last_block(self) -> bool:
        """Whether the filter has taken most of the last block away."""
        return bool(self._state["explains"])

    @property
    def may_miss_echo(self) -> bool:
        """Whether the mic may hold an echo that the filter knows nothing of: it is not locked, or hears a voice."""
        return not self._state["locked"] or bool(self._meter["voice"] > 0.5)
