"""The canceller's options and their limits. Cheap to import, so the command line can use it."""

from dataclasses import dataclass
from numbers import Integral, Real

from aec.algorithms import ALGORITHMS, KNOBS, knobs_of, owners_of
from aec.errors import InputError, Parameter

MIN_RATE, MAX_RATE = 8_000, 192_000
MIN_TAIL_MS, MAX_TAIL_MS = 16, 2_000
MAX_FAR_CHANNELS = 8
MAX_MIC_CHANNELS = 32
MAX_MEMORY_GB = 2
USUAL_TAIL_MS, GROWN_TAIL_MS = 256, 1_024  # a tail that is left open starts at the first, and may grow to the second
MAX_DELAY_MS = 2_000
MAX_APART_S = 600  # between the starts of two recorders, and for each silence that one of them left out
INT16_FULL_SCALE = 32_768
LARGEST_SAMPLE = 65536.0  # admits floats on the 16-bit scale; far beyond it, products of powers overflow float32
SNR_DB = 30  # of an echo that is made with a known path, as in the papers
MIN_BUFFER_MS, MAX_BUFFER_MS = 1, 1_000
BUFFER_MS = 40  # the slack asked of a sound driver: enough for a callback that has to wait for the GIL


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A valid set of options; anything else raises `InputError`."""

    sample_rate: int = 16_000
    algorithm: str = "ipnlms"
    domain: str = "frequency"
    tail_ms: float | None = None
    suppress: bool = True
    denoise: bool = False
    agc: bool = False
    far_channels: int = 1
    step: float | None = None  # this and the next three: None is the algorithm's own default
    kappa: float | None = None
    rho: float | None = None
    u: float | None = None

    def __post_init__(self) -> None:
        require_between("sample_rate", self.sample_rate, MIN_RATE, MAX_RATE, whole=True)
        if self.tail_ms is not None:
            require_between("tail_ms", self.tail_ms, MIN_TAIL_MS, MAX_TAIL_MS)
        require_between("far_channels", self.far_channels, 1, MAX_FAR_CHANNELS, whole=True)
        for name in ("suppress", "denoise", "agc"):
            if (switch := getattr(self, name)) not in (True, False):
                raise InputError(Parameter(name), f" must be True or False, not {switch!r}")
        if not any(self.domain == domain and self.algorithm in names for domain, names in ALGORITHMS.items()):
            choices = "; ".join(f"domain {domain!r} has {', '.join(names)}" for domain, names in ALGORITHMS.items())
            raise InputError(f"there is no algorithm {self.algorithm!r} in domain {self.domain!r}: {choices}")
        for name, value in self.tuning.items():
            if name not in knobs_of(self.algorithm, self.domain):
                raise _foreign_knob(name, self.algorithm, self.domain)
            require_between(name, value, KNOBS[name].low, KNOBS[name].high)

    @property
    def uses_suppressor(self) -> bool:
        """Whether the filter's output passes the stage that removes leftover echo, noise or both."""
        return bool(self.suppress or self.denoise)

    @property
    def tuning(self) -> dict[str, float]:
        """The filter's parameters that are set."""
        return {name: value for name in KNOBS if (value := getattr(self, name)) is not None}


def _foreign_knob(name: str, algorithm: str, domain: str) -> InputError:
    own = [part for knob in knobs_of(algorithm, domain) for part in (" and ", Parameter(knob))][1:]
    owners = "; ".join(f"{', '.join(names)} in the {where} domain" for where, names in owners_of(name).items())
    problem = f" does not apply to {algorithm} in the {domain} domain, which takes "
    return InputError(Parameter(name), problem, *own, f"; it is for {owners}")


def require_between(name: str, value: float, low: float, high: float, *, whole: bool = False) -> None:
    is_number = isinstance(value, Real | Integral) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and (not whole or value == int(value))):
        kind = "whole number" if whole else "number"
        raise InputError(Parameter(name), f" must be a {kind} from {low:.10g} to {high:.10g}, not {value!r}")
