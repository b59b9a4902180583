"""The papers' gain rules, applied to the norms of a filter's partitions instead of its taps."""

from aec.canceller.front.dsp import TINY, Reals, f32, mean
from aec.filters import rules
from aec.kernels.jit import kernel

RULES = ("ipnlms", "pnlms", "eg", "nlms")
IPNLMS, PNLMS, EG, NLMS = range(len(RULES))

KAPPA = 0.8  # a room's power falls steeply from partition to partition, so little is shared evenly
RHO = 0.03  # PNLMS's usual 5/L would be nearly even over so few partitions
ROOM_DECAY = 0.7  # of a typical room's norm per partition, after the direct sound


@kernel
def share_out(rule: int, norms: Reals, shares: Reals) -> None:
    """Fill `shares`, which sum to 1. The norms are rescaled, so that no rule depends on the echo's level."""
    scale = f32(1) / (mean(norms) + TINY)
    for row in range(len(norms)):
        norms[row] = (norms[row] + TINY) * scale
    if rule == IPNLMS:
        rules.ipnlms(norms, KAPPA, shares)
    elif rule == PNLMS:
        rules.pnlms(norms, RHO, 0.0, shares)
    elif rule == EG:
        rules.eg(norms, shares)
    else:
        rules.nlms(shares)


@kernel
def guess_norms(onset: int, partitions: int, norms: Reals) -> None:
    """The norms of a typical room whose direct sound is in partition `onset`."""
    for row in range(len(norms)):
        distance = row % partitions - onset
        norms[row] = ROOM_DECAY ** float(distance if distance >= 0 else -3 * distance)
