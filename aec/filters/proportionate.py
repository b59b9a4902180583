"""The NLMS family: one update, h += step · G x e / (xᵀG x + δ), whose members differ in the diagonal gain G.

Gay and Douglas derive it as the normalised natural gradient. `normalized=False` leaves out the division, which
gives the plain natural gradient. G sums to 1, so `delta` is on the scale of the input's power, however many taps.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from aec.algorithms import KNOBS, RULES
from aec.errors import InputError
from aec.filters import fused, updates
from aec.filters.base import DELTA, STEP, AdaptiveFilter, Batch, require_positive
from aec.filters.tuning import TUNING, new_tuning
from aec.settings import require_between


class GainFilter(AdaptiveFilter):
    """The family's update, with G from each of `rules` in turn, sample by sample.

    `kappa`, `rho` and `delta_p` go to each rule that has them; left out, each rule has its own paper's value.
    """

    def __init__(
        self,
        taps: int,
        step: float = STEP,
        rules: Sequence[str] = (),
        delta: float = DELTA,
        *,
        kappa: float = 0.0,
        rho: float | None = None,
        delta_p: float | None = None,
        normalized: bool = True,
    ) -> None:
        super().__init__(taps, step, delta, normalized=normalized)
        if not (isinstance(rules, Sequence) and rules and all(name in updates.FAMILY for name in rules)):
            raise InputError(f"rules must be a list of names out of {', '.join(updates.FAMILY)}, not {rules!r}")
        require_between("kappa", kappa, KNOBS["kappa"].low, KNOBS["kappa"].high)
        for name, value in ("rho", rho), ("delta_p", delta_p):
            if value is not None:
                require_positive(name, value)
        turns = [new_tuning(name, "time", self.taps, kappa=kappa, rho=rho, delta_p=delta_p) for name in rules]
        self._turns = np.array(turns, TUNING)
        # NLMS is IPNLMS with κ = -1, so it can take the fused path too.
        self._fused_kappa = {"ipnlms": float(kappa), "nlms": -1.0}.get(rules[0]) if len(rules) == 1 else None

    def reset(self) -> None:
        super().reset()
        self._turn = 0

    def _run(self, batch: Batch) -> None:
        runs = fused.count_runs(self.taps, batch.channels)
        if self._fused_kappa is not None and batch.y.dtype == np.float32 and runs:
            fused.adapt(batch, self._fused_kappa, self._weights, runs)
        else:
            updates.adapt(batch, self._turns, self._turn, self._weights, self._gains)
            self._turn = (self._turn + len(batch.y)) % len(self._turns)


class NLMS(GainFilter):
    """Normalised LMS: the same gain for every tap."""

    def __init__(self, taps: int, step: float = STEP, delta: float = DELTA, *, normalized: bool = True) -> None:
        super().__init__(taps, step, ["nlms"], delta, normalized=normalized)


class LMS(NLMS):
    """Least mean squares: h += step · x e. The default step, 0.5/taps, is stable for any input within ±1."""

    def __init__(self, taps: int, step: float | None = None) -> None:
        super().__init__(taps, STEP if step is None else step, normalized=False)
        if step is None:
            self.step /= self.taps

    def _run(self, batch: Batch) -> None:
        super()._run(batch._replace(step=batch.step * self.taps))  # undoes G = I/L


class IPNLMS(GainFilter):
    """Improved PNLMS (Benesty and Gay): `kappa` blends from NLMS, at -1, to gains proportional to |h|, at 1."""

    def __init__(
        self, taps: int, step: float = STEP, kappa: float = 0.0, delta: float = DELTA, *, normalized: bool = True
    ) -> None:
        super().__init__(taps, step, ["ipnlms"], delta, kappa=kappa, normalized=normalized)


class _FlooredRule(GainFilter):
    """A rule whose gains follow |h| down to a floor that `rho` and `delta_p` set."""

    _RULE: ClassVar[str]

    def __init__(
        self,
        taps: int,
        step: float = STEP,
        rho: float | None = None,
        delta_p: float | None = None,
        delta: float = DELTA,
        *,
        normalized: bool = True,
    ) -> None:
        super().__init__(taps, step, [self._RULE], delta, rho=rho, delta_p=delta_p, normalized=normalized)


class PNLMS(_FlooredRule):
    """Proportionate NLMS (Duttweiler): g ∝ max(ρ · max(δp, max|h|), |h|). By default ρ = 5/taps and δp = 0.01."""

    _RULE = "pnlms"


class NNGPNLMS(_FlooredRule):
    """Natural-gradient PNLMS: g ∝ |h| + β, with β = ρ(‖h‖₂ + δp). By default ρ = 0.01 and δp = 5/taps."""

    _RULE = "nng-pnlms"


class NNGPNLMS2(_FlooredRule):
    """The squared form of `NNGPNLMS`: g ∝ (|h| + β)²."""

    _RULE = "nng-pnlms2"


class INLMS(_FlooredRule):
    """Inverse-proportionate NLMS, for dense paths: g ∝ 1/(|h| + β), with β as in `NNGPNLMS`."""

    _RULE = "inlms"


class PNLMSPlusPlus(GainFilter):
    """PNLMS++: `rules` take turns. They are "nlms", "ipnlms", "pnlms", "nng-pnlms", "nng-pnlms2" and "inlms"."""

    def __init__(
        self,
        taps: int,
        step: float = STEP,
        rules: Sequence[str] = RULES["pnlms++"].turns,
        delta: float = DELTA,
        **parameters: Any,
    ) -> None:
        super().__init__(taps, step, rules, delta, **parameters)
