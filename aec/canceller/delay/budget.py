"""When to try the kept filter. A search costs as much as several blocks, and double talk makes a filter suspect too."""

from aec.canceller.common.dsp import clamp
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in
from aec.canceller.state import EchoState
from aec.kernels.jit import kernel

MOST_SAVED = 6.0
INCOME = 1 / blocks_in(0.192)
FULL_PRICE = 1.5
# A good filter that suddenly does harm has most likely been left by a jump. So the better it was, the lower the price.
PRICE_OF_ALL_LEFT, LEAST_PRICE = 6.0, 0.15
PRICE_WITH_SLIPS = 0.5  # at most, where packets may be lost unseen


class Budget(Record):
    saved: float = MOST_SAVED
    searches: int = 0  # so far


@kernel
def buy_search(budget: Budget, state: EchoState, harmful: bool) -> bool:
    """Whether to search in this block. `harmful` is whether the steady filter has made it louder."""
    budget.saved = min(budget.saved + INCOME, MOST_SAVED)
    in_doubt = state.suspect_blocks > 0 or (state.misfit_blocks > 0 and state.far_active and not state.explains)
    most = PRICE_WITH_SLIPS if state.slip else FULL_PRICE
    price = clamp(PRICE_OF_ALL_LEFT * state.usual_share, LEAST_PRICE, most) if harmful else FULL_PRICE
    if not (state.has_kept and in_doubt and budget.saved >= price) or state.interrupted:
        return False
    budget.saved, budget.searches = budget.saved - price, budget.searches + 1
    return True


@kernel
def reward(budget: Budget) -> None:
    """A search has found a jump, so more may follow."""
    budget.saved += 1
