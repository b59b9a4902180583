"""One call, drawn by chance: who talks, through which devices, in what room and with which troubles."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aec.errors import InputError, Parameter
from aec.settings import MAX_FAR_CHANNELS, MIN_RATE, require_between
from aec.simulate.material import Material
from aec.simulate.mixer import Call, Mixer
from aec.simulate.options import BRINGS, MAX_RATE, MAX_SECONDS, NEEDED_BY, check_settings
from aec.simulate.studio import Studio
from aec.simulate.troubles import TROUBLES

STRETCH_S = 90  # at most


def draw_call(seed: int, material: Material | None = None, **options: Any) -> Call:
    """A whole call. It takes the options of `draw_stretches`, and the same arguments give the same call."""
    *earlier, last = stretches = list(draw_stretches(seed, material, **options))
    if not earlier:
        return last
    names = "far", "mic", "echo", "voice", "tones", "noise"
    whole: dict[str, Any] = {name: np.concatenate([getattr(each, name) for each in stretches]) for name in names}
    return replace(last, **whole)


def draw_stretches(
    seed: int,
    material: Material | None = None,
    *,
    seconds: float = 16,
    rate: int = 16_000,
    far_channels: int = 1,
    harshness: float = 1,
    troubles: Mapping[str, float] | None = None,
    **settings: Any,
) -> Iterator[Call]:
    """A call of any length in flat memory: stretch after stretch, with the same devices in the same room.

    `harshness` multiplies the chance of the worst troubles, and at 0 there are no troubles at all. `troubles` gives
    single ones a chance of their own. `settings` fixes entries of the truth, such as `delay_ms`.
    """
    require_between("seed", seed, 0, 2**63, whole=True)
    require_between("seconds", seconds, 1, MAX_SECONDS)
    require_between("rate", rate, MIN_RATE, MAX_RATE, whole=True)
    require_between("far_channels", far_channels, 1, MAX_FAR_CHANNELS, whole=True)
    check_settings(settings, seconds)
    given = {BRINGS[name]: 1.0 for name in settings.keys() & BRINGS} | dict(troubles or {})
    if unknown := sorted(given.keys() - TROUBLES):
        raise InputError(f"there is no trouble {unknown[0]!r}; there are {', '.join(TROUBLES)}")
    if idle := [name for name in settings if name in BRINGS and not given[BRINGS[name]]]:
        raise InputError(Parameter(idle[0]), f" belongs to the trouble {BRINGS[idle[0]]}, which is left out")
    asked = {*settings, *(TROUBLES[name].stage for name in given if given[name] >= 1)}
    total, needed = round(seconds * rate), [kind for kind in NEEDED_BY if NEEDED_BY[kind] & asked]
    s = Studio(seed, rate, total, 0, total, material or Material(), {"as_recorded": False} | settings, needed)
    good = s.setting("good_device", s.at("device").chance(0.28) or not harshness)
    ranks = {"common": harshness > 0, "poor": not good, "harsh": harshness * (not good)}
    shares = {name: each.share * ranks[each.rank] for name, each in TROUBLES.items()} | given
    lots = {name: np.random.default_rng([seed, *name.encode()]).random() for name in shares}
    mixer = Mixer(s, [name for name in shares if lots[name] < shares[name]], harshness, good, far_channels)
    edges = np.linspace(0, total, math.ceil(seconds / STRETCH_S) + 1).round().astype(int).tolist()
    return itertools.starmap(mixer.mix, itertools.pairwise(edges))
