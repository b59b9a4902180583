"""How a sample rate is cut into blocks: as near to `BLOCK_S` as the FFT allows."""

import functools
import math
from typing import NamedTuple

from aec.canceller.common.units import BLOCK_S, blocks_in
from aec.kernels.lanes import LANES
from aec.settings import GROWN_TAIL_MS, MAX_DELAY_MS, USUAL_TAIL_MS, Settings

LOOKAHEAD_S = 0.002  # the mic waits this long, so that an echo with no delay at all is still causal
LONGEST_DELAY_S = MAX_DELAY_MS / 1000 + 0.1  # a little past the promise
MIN_PARTITIONS = blocks_in(0.048)  # the room that alignment needs around the direct sound


class Framing(NamedTuple):
    rate: int
    block: int
    lookahead: int
    partitions: int  # of one block each, which together cover the echo's tail
    most_partitions: int  # that the filter may grow to
    channels: int  # of the far end

    @property
    def bins(self) -> int:
        """The block + 1 bins of a spectrum, and spare ones that stay zero, to fill whole vectors."""
        return (self.block // LANES + 1) * LANES

    @property
    def most_rows(self) -> int:
        """A filter has a row for each channel of each partition, and uses the first so many."""
        return self.most_partitions * self.channels

    @property
    def lags(self) -> int:
        """The longest delay, in blocks."""
        return math.ceil(LONGEST_DELAY_S * self.rate / self.block)


@functools.lru_cache
def choose_framing(settings: Settings) -> Framing:
    rate = int(settings.sample_rate)
    fast_sizes = (2**a * 3**b * 5**c for a in range(1, 12) for b in range(4) for c in range(3))
    block = min(fast_sizes, key=lambda size: abs(size - BLOCK_S * rate))
    may_grow = settings.tail_ms is None and settings.domain == "frequency"  # a longer one in time would not keep up
    tail_ms = settings.tail_ms or USUAL_TAIL_MS
    partitions, most = (
        max(MIN_PARTITIONS, math.ceil(ms / 1000 * rate / block))
        for ms in (tail_ms, GROWN_TAIL_MS if may_grow else tail_ms)
    )
    return Framing(rate, block, round(LOOKAHEAD_S * rate), partitions, most, int(settings.far_channels))
