from aec.canceller.dsp import TINY, Reals, mean
from aec.jit import kernel

RULES = ("ipnlms", "pnlms", "eg", "nlms")


@kernel
def share_out(rule: int, norms: Reals, shares: Reals, kappa) -> None:
    total = 0.0
    m = mean(norms)
    for i in range(len(norms)):
        shares[i] = (1 - kappa) * m + (1 + kappa) * norms[i] + TINY
        total += shares[i]
    for i in range(len(norms)):
        shares[i] /= total
