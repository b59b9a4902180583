"""The canceller's options and their limits. Cheap to import, so the command line can use it."""

from dataclasses import dataclass
from numbers import Integral, Real

from aec.errors import InputError, Parameter

ALGORITHMS = {
    "frequency": ("ipnlms", "pnlms", "eg", "nlms"),
    "time": ("ipnlms", "pnlms", "eg", "nlms", "nng-pnlms", "nng-pnlms2", "inlms", "pnlms++"),
}
MIN_RATE, MAX_RATE = 8_000, 192_000
MIN_TAIL_MS, MAX_TAIL_MS = 16, 2_000
MAX_FAR_CHANNELS = 8
MAX_MIC_CHANNELS = 32
MAX_DELAY_MS = 1_000
INT16_FULL_SCALE = 32_768
LARGEST_SAMPLE = 65536.0  # admits floats on the 16-bit scale; far beyond it, products of powers overflow float32
MIN_BUFFER_MS, MAX_BUFFER_MS = 1, 1_000
BUFFER_MS = 40  # the slack asked of a sound driver: enough for a callback that has to wait for the GIL


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A valid set of options; anything else raises `InputError`."""

    sample_rate: int = 16_000
    algorithm: str = "ipnlms"
    domain: str = "frequency"
    tail_ms: float = 256
    suppress: bool = True
    far_channels: int = 1

    def __post_init__(self) -> None:
        require_between("sample_rate", self.sample_rate, MIN_RATE, MAX_RATE, whole=True)
        require_between("tail_ms", self.tail_ms, MIN_TAIL_MS, MAX_TAIL_MS)
        require_between("far_channels", self.far_channels, 1, MAX_FAR_CHANNELS, whole=True)
        if self.suppress not in (True, False):
            raise InputError(Parameter("suppress"), f" must be True or False, not {self.suppress!r}")
        if not any(self.domain == domain and self.algorithm in names for domain, names in ALGORITHMS.items()):
            choices = "; ".join(f"domain {domain!r} has {', '.join(names)}" for domain, names in ALGORITHMS.items())
            raise InputError(f"there is no algorithm {self.algorithm!r} in domain {self.domain!r}: {choices}")


def require_between(name: str, value: float, low: float, high: float, *, whole: bool = False) -> None:
    is_number = isinstance(value, Real | Integral) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and (not whole or value == int(value))):
        kind = "whole number" if whole else "number"
        raise InputError(Parameter(name), f" must be a {kind} from {low} to {high}, not {value!r}")
