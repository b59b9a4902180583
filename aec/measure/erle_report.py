"""Echo return loss enhancement: the figures, and how they follow from a timeline of energies."""

from dataclasses import dataclass, field, replace

import numpy as np

from aec.measure.signals import TINY, decibels, moving_sum
from aec.measure.talk import loud_level
from aec.measure.voice import VoiceDamage

OCTAVES_HZ = (125, 250, 500, 1_000, 2_000, 4_000, 8_000, 16_000)
MAX_ERLE_DB = 100.0  # what an output of digital silence reads as
MIN_COUNTED_S = 0.25
_MIN_ESTIMATED_S = 0.75  # less than this may be a knock, or a moment in which the echo was not understood
_SILENT = 1e-3  # of the echo's loud level
_ABOVE_NOISE = 4.0  # power ratio
_START_S = 2.0  # of counted time
_CURVE_S = 0.5  # the window of ERLE over time
_HOLD_S = 1.0  # of echo, for which a level must hold to count as reached
_QUIET_PERCENTILE = 5  # the mic's quietest moments show the room's noise
_NOISE_COST_DB = 1.0  # noise limits a figure that would be this much higher without it
_EMPTY_BAND = 1e-5  # of the echo's energy

# The sums kept for one step of time: over all its frames, and by octave over those that count.
STEP = np.dtype(
    [("frames", "f4"), ("mic", "f4"), ("out", "f4"), ("counted", "f4"), ("local", "f4")]
    + [(name, "f4", len(OCTAVES_HZ)) for name in ("mic_counted", "out_counted")]
    + [(name, "f4", 3) for name in ("over_echo", "alone")]  # of the local voice: frames, weight, and weighted level
)


@dataclass(frozen=True, eq=False)
class Erle:
    """Decibels of mic over output while the far end talks alone. Without `erle_db`, `reason` says why."""

    erle_db: float | None = None
    reason: str | None = None
    steady_db: float | None = None  # over the second half of the counted time
    time_to_10_db_s: float | None = None  # from the first echo; None if never reached
    time_to_20_db_s: float | None = None
    octaves_db: dict[int, float] = field(default_factory=dict)  # steady state, for each centre frequency with echo
    noise_limited: bool = False  # the room's noise, not echo, holds the steady-state figure down
    counted_s: float = 0.0
    voice: VoiceDamage | None = None  # only when the clean voice was given
    out_delay_ms: float = 0.0  # by which the output trailed the mic before it was aligned
    times_s: np.ndarray = field(default_factory=lambda: np.zeros(0))
    curve_db: np.ndarray = field(default_factory=lambda: np.zeros(0))  # NaN wherever nothing counts
    double_talk: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))  # true where local sound is why
    start_db: float | None = None  # over the first two seconds of the counted time
    # How far the local voice was turned down: over the echo, and alone. Estimates, unless `voice` is there.
    double_talk_level_db: float | None = None
    local_talk_level_db: float | None = None
    double_talk_s: float = 0.0  # of voice that each rests on
    local_talk_s: float = 0.0
    voice_curve_db: np.ndarray = field(default_factory=lambda: np.zeros(0))  # at `times_s`; NaN where it is silent


def summarise(steps: np.ndarray, *, frame_s: float, noise_counted: bool) -> Erle:
    """`noise_counted` says that no far end was there to tell the echo's frames from the room's noise."""
    level = steps["mic_counted"].sum(axis=1) / np.maximum(1, steps["counted"])
    loud, noise = loud_level(level), _noise(steps)
    counts = level > _SILENT * loud
    if noise_counted:
        counts &= level > min(_ABOVE_NOISE * noise["mic"], loud / 2)  # a steady test signal is its own floor
    counted_s = steps["counted"] * counts * frame_s
    if counted_s.sum() < MIN_COUNTED_S:
        return Erle(reason="the far end's echo is never heard alone, clear of local sound and noise")
    mic_bands, out_bands = (steps[name].astype(float) * counts[:, None] for name in ("mic_counted", "out_counted"))
    mic, out = mic_bands.sum(axis=1), out_bands.sum(axis=1)
    steady = counts & (np.cumsum(counted_s) >= counted_s.sum() / 2)
    start = counts & (np.cumsum(counted_s) - counted_s < _START_S)
    step_s = float(steps["frames"][0]) * frame_s
    times_s = (np.arange(len(steps)) + 0.5) * step_s
    reach = round(_CURVE_S / step_s / 2)
    curve = np.where(counts, _ratio_db(moving_sum(mic, reach), moving_sum(out, reach)), np.nan)
    octaves = zip(OCTAVES_HZ, mic_bands[steady].sum(axis=0), out_bands[steady].sum(axis=0), strict=True)
    return Erle(
        erle_db=float(_ratio_db(mic.sum(), out.sum())),
        steady_db=float(_ratio_db(mic[steady].sum(), out[steady].sum())),
        time_to_10_db_s=_time_to(10, times_s[counts], curve[counts], step_s),
        time_to_20_db_s=_time_to(20, times_s[counts], curve[counts], step_s),
        octaves_db={hz: float(_ratio_db(a, b)) for hz, a, b in octaves if a > _EMPTY_BAND * mic[steady].sum()},
        noise_limited=_is_noise_limited(steps[steady], noise),
        counted_s=float(counted_s.sum()),
        times_s=times_s,
        curve_db=curve,
        double_talk=~counts & (steps["local"] > 0),
        start_db=float(_ratio_db(mic[start].sum(), out[start].sum())),
    )


def with_voice_levels(erle: Erle, steps: np.ndarray, *, frame_s: float) -> Erle:
    """Levels are means of decibels. In a mean of energies, a moment that gets through would hide a mute."""
    least_s = MIN_COUNTED_S if erle.voice else _MIN_ESTIMATED_S

    def level(name: str) -> tuple[float | None, float]:
        frames, weight, weighted_db = steps[name].sum(axis=0, dtype=float).tolist()
        return weighted_db / weight if frames * frame_s >= least_s else None, frames * frame_s

    (both_db, both_s), (alone_db, alone_s) = level("over_echo"), level("alone")
    step_s = float(steps["frames"][0]) * frame_s
    voice = steps["over_echo"] * (both_db is not None) + steps["alone"] * (alone_db is not None)
    _, weights, weighted_db = moving_sum(voice, round(_CURVE_S / step_s / 4)).T
    return replace(
        erle,
        double_talk_level_db=both_db,
        local_talk_level_db=alone_db,
        double_talk_s=both_s,
        local_talk_s=alone_s,
        times_s=(np.arange(len(steps)) + 0.5) * step_s,
        curve_db=erle.curve_db if len(erle.curve_db) else np.full(len(steps), np.nan),
        double_talk=erle.double_talk if len(erle.double_talk) else steps["local"] > 0,
        voice_curve_db=np.where(weights > 0, weighted_db / (weights + TINY), np.nan),
    )


def _ratio_db(mic: np.ndarray, out: np.ndarray) -> np.ndarray:
    return np.minimum(MAX_ERLE_DB, decibels(mic / (out + TINY)))


def _time_to(goal_db: float, times_s: np.ndarray, curve_db: np.ndarray, step_s: float) -> float | None:
    hold = min(len(curve_db), max(1, round(_HOLD_S / step_s)))
    holds = np.flatnonzero(np.convolve(curve_db >= goal_db, np.ones(hold), "valid") == hold)
    return float(times_s[holds[0]] - times_s[0]) if len(holds) else None


def _noise(steps: np.ndarray) -> dict[str, float]:
    """A frame's energy in mic and out, in the mic's quietest moments short of digital silence."""
    sounding = steps[steps["mic"] > 0]
    if not len(sounding):
        return {"mic": 0.0, "out": 0.0}
    level = moving_sum(sounding["mic"], 1) / moving_sum(sounding["frames"], 1)
    quiet = sounding[level <= np.percentile(level, _QUIET_PERCENTILE)]
    return {name: float(np.median(quiet[name] / quiet["frames"])) for name in ("mic", "out")}


def _is_noise_limited(steps: np.ndarray, noise: dict[str, float]) -> bool:
    """Compare the share of noise in the output with that in the mic; a plain gain leaves them equal."""
    frames = steps["counted"].sum()
    mic_share, out_share = (noise[name] * frames / (steps[f"{name}_counted"].sum() + TINY) for name in ("mic", "out"))
    has_pauses, keeps_noise = mic_share < 0.5, out_share < 10  # a gate takes the noise with the echo
    return bool(has_pauses and keeps_noise and decibels((1 - out_share) / (1 - mic_share)) < -_NOISE_COST_DB)
