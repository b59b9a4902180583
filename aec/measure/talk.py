"""Find the moments when the microphone holds the far end's echo and nothing else.

Only far and mic decide, never a canceller's output: every canceller is then judged on the same stretches, and
one that leaks cannot pass its leaks off as double talk.

A short filter in each frequency bin, fitted afresh every two seconds, takes most of the echo out of the mic.
What remains of the echo (distortion, late reverberation) still follows the far end's level band by band. A
remainder well above that is local sound.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aec.measure.correlation import CERTAIN, SEARCH_RATE, match_scores
from aec.measure.signals import TINY, excerpt, mono, moving_sum, power, sine_window, spectra
from aec.settings import MAX_DELAY_MS

RATE = SEARCH_RATE
HOP = 64  # 16 ms
_FRAME = 4 * HOP  # with less overlap, leakage between bins limits the filter to 15 dB
_BLOCK = 125  # frames that share one delay and one filter
_TAPS, _TAPS_AHEAD = 12, 3  # frames of far end that explain one of mic, and how many of them lie ahead
_LONGEST_LAG = RATE * (MAX_DELAY_MS + 150) // 1000
_SHORTEST_LAG = -RATE // 10
_BINS = slice(6, 112)  # 94 to 1750 Hz
BANDS = np.array([0, 6, 12, 19, 26, 34, 43, 53, 64, 76, 90])  # the first of those bins in each
_SMOOTHING = 2  # frames on either side
_REVERB_DECAY = 0.7  # of power per frame: 60 dB in 0.6 s
_REVERB_FRAMES = 32
_DISTORTION = 0.01  # share of the far end's power that may turn up in any other band
_ACTIVE = 1e-3  # of the far end's loud level
_INAUDIBLE = 1e-6  # of the mic's
_PEAK = 3.0  # times the far end's median power, beyond which a loudspeaker may distort
_USUAL_PERCENTILE = 30  # low enough to lie in single talk when most of the time is double talk
_USUAL_MARGIN, _MEAN_MARGIN, _NOISE_MARGIN = 16.0, 12.0, 5.0  # power ratios by which a remainder may exceed each
_HOPELESS_MISFIT = 0.2  # a device whose best moments leave this share of the mic is not linear at all
_LOCAL_SHARE = 0.01, 0.1  # of the frame's power that an excess must reach: on a linear device, and on any
_LOCAL_LEVEL = 3e-4  # and of the echo's level
_TURN_FRAMES, _TURN_REACH = 8, 30  # this many local frames within this distance are talk; fewer are a knock
_KNOCK_HANGOVER, _TURN_HANGOVER = 3, 24  # frames on either side: soft onsets and reverberation
_PAUSE = 48  # a talker's pauses of up to twice this many frames are part of the turn


class Talk(NamedTuple):
    """A row for each hop."""

    echoing: np.ndarray
    local: np.ndarray  # with a margin around it
    remainder: np.ndarray  # the spectrum of the mic without the echo that the filter explains
    clear: np.ndarray  # the power in each band of it that is surely a local talker's


def far_tracks(far: np.ndarray) -> list[np.ndarray]:
    """What `echo_and_local` needs of a full-band block: a mix, what differs between loudspeakers, and the power."""
    mix = mono(far)
    side = far[:, 0] / 2 - far[:, -1] if far.shape[1] > 1 else 0 * mix  # at right angles to the mix, and as strong
    return [mix, side, mix**2]


def echo_and_local(*, tracks: np.ndarray, mic: np.ndarray) -> Talk | None:
    """For some 20 s of `far_tracks` and mic at `RATE`; None if the mic holds no echo."""
    far, side, far_power = tracks
    sources = [far, side] if side.any() else [far]
    frames = len(mic) // HOP
    blocks = np.array_split(np.arange(frames), max(1, round(frames / _BLOCK)))
    lags = _block_lags(far, mic, blocks) if frames > _TAPS and far.any() else None
    if lags is None:
        return None
    parts = [_explain(sources, mic, block, lag) for block, lag in zip(blocks, lags, strict=True)]
    far_cells, mic_cells, spectrum = (np.concatenate(part, axis=1).T for part in zip(*parts, strict=True))
    played, heard, remainder = (
        moving_sum(np.add.reduceat(cells, BANDS, axis=1), _SMOOTHING)
        for cells in (far_cells, mic_cells, power(spectrum))
    )
    noise = np.percentile(remainder[heard.any(axis=1)], 10, axis=0)
    playing = played.sum(axis=1) > _ACTIVE * loud_level(played.sum(axis=1))
    echoing = playing & (heard > _NOISE_MARGIN * noise).any(axis=1)
    if not echoing.any():
        return Talk(echoing, echoing, spectrum, 0 * remainder)
    local, excess = _local_sound(_with_reverb_and_distortion(played), heard.sum(axis=1), remainder, noise, echoing)
    # Distortion at the peaks looks like local sound, but is just what a canceller must answer for.
    drive = np.concatenate([_peak_power(far_power, block, lag) for block, lag in zip(blocks, lags, strict=True)])
    sure = local & (drive < _PEAK * np.median(drive[echoing]))
    return Talk(echoing, _with_hangover(sure), spectrum, excess * (local & _in_turns(sure))[:, None])


def voice_present(*, near: np.ndarray, mic: np.ndarray) -> np.ndarray:
    """One flag for each hop, from the local voice itself where that is known."""
    voice, level = (np.square(s[: len(s) // HOP * HOP]).reshape(-1, HOP).sum(axis=1) for s in (near, mic))
    hiss = min(_NOISE_MARGIN * np.percentile(voice, 10), _ACTIVE * loud_level(level))
    return _with_hangover(voice > max(hiss, _INAUDIBLE * loud_level(level)))


def sounding(powers: np.ndarray) -> np.ndarray:
    """The frames that stand clear of their signal's own noise, and are not far under its loud ones."""
    loud = loud_level(powers)
    return powers > max(_ACTIVE * loud, min(_NOISE_MARGIN * np.percentile(powers, 10), loud / 4))


def loud_level(powers: np.ndarray) -> float:
    """The mean power weighted by itself, which no amount of silence lowers."""
    powers = powers.astype(float)
    return float(powers @ powers / (powers.sum() + TINY))


def _block_lags(far: np.ndarray, mic: np.ndarray, blocks: list[np.ndarray]) -> list[int] | None:
    """The echo's lag in each block; one that shows no echo borrows from the nearest that does."""
    found = {index: lag for index, block in enumerate(blocks) if (lag := _lag(far, mic, block)) is not None}
    if not found:
        faint = _lag(far, mic, np.concatenate(blocks))
        return None if faint is None else [faint] * len(blocks)
    return [found[min(found, key=lambda other: abs(other - index))] for index in range(len(blocks))]


def _lag(far: np.ndarray, mic: np.ndarray, block: np.ndarray) -> int | None:
    start, stop = block[0] * HOP, (block[-1] + 1) * HOP
    source = excerpt(far, start - _LONGEST_LAG, stop - _SHORTEST_LAG)
    scores = match_scores(source=source, copy=mic[start:stop], sample_rate=RATE)
    return _LONGEST_LAG - int(scores.argmax()) if scores.max() >= CERTAIN else None


def _explain(sources: list[np.ndarray], mic: np.ndarray, block: np.ndarray, lag: int) -> tuple[np.ndarray, ...]:
    """The powers of the delayed far end and the mic, and the spectrum that a least-squares filter leaves of the mic."""
    behind = _TAPS - _TAPS_AHEAD - 1
    y = spectrogram(mic, block)
    x = np.array([spectrogram(far, np.arange(block[0] - behind, block[-1] + _TAPS_AHEAD + 1), lag) for far in sources])
    taps = np.concatenate(sliding_window_view(x, _TAPS, axis=2), axis=2)  # (bins, frames, taps)
    # Weighting by the mic's level keeps a loud local voice from bending the filter.
    level = moving_sum(power(y).T, 1).T
    weighted = (taps.conj() * (1 / (level + 0.03 * level.mean(axis=1, keepdims=True) + TINY))[..., None]).mT
    gram = weighted @ taps
    ridge = (1e-4 * np.trace(gram, axis1=1, axis2=2).real + TINY)[:, None, None] * np.eye(
        taps.shape[2], dtype=np.float32
    )
    echo = (taps @ np.linalg.solve(gram + ridge, weighted @ y[..., None]))[..., 0]
    return power(x[..., behind:-_TAPS_AHEAD]).sum(axis=0), power(y), y - echo


def _peak_power(far_power: np.ndarray, block: np.ndarray, lag: int) -> np.ndarray:
    """The highest among all the samples that reach each smoothed frame."""
    reach = _FRAME // 2 + _SMOOTHING * HOP
    part = excerpt(far_power, block[0] * HOP - lag - reach, (block[-1] + 1) * HOP - lag + reach)
    return sliding_window_view(part, HOP + 2 * reach)[::HOP].max(axis=1)


def spectrogram(signal: np.ndarray, hops: np.ndarray, late: int = 0) -> np.ndarray:
    """`(bins, frames)` of the signal `late` samples later, with a frame centred on each of the rising `hops`."""
    start = hops[0] * HOP - late - (_FRAME - HOP) // 2
    part = excerpt(signal, start, start + (hops[-1] - hops[0]) * HOP + _FRAME)
    return spectra(part, (hops - hops[0]) * HOP, sine_window(_FRAME) ** 2)[:, _BINS].T


def _with_reverb_and_distortion(played: np.ndarray) -> np.ndarray:
    recent = sliding_window_view(excerpt(played, 1 - _REVERB_FRAMES, len(played)), _REVERB_FRAMES, axis=0)
    ringing = recent @ _REVERB_DECAY ** np.arange(_REVERB_FRAMES)[::-1]
    return ringing + _DISTORTION * ringing.mean(axis=1, keepdims=True) + TINY


def _local_sound(
    played: np.ndarray, level: np.ndarray, remainder: np.ndarray, noise: np.ndarray, echoing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A flag for each frame, and the power in each of its bands that the echo does not account for."""
    misfit = np.percentile(remainder[echoing].sum(axis=1) / level[echoing], 10)
    usual = np.percentile(remainder[echoing] / played[echoing], _USUAL_PERCENTILE, axis=0)
    # A microphone that gates itself lets echo through in bursts far above the usual; the mean allows for those.
    mean = remainder[echoing].sum(axis=0) / played[echoing].sum(axis=0) * min(1, misfit / _HOPELESS_MISFIT)
    allowed = np.maximum(_USUAL_MARGIN * usual, _MEAN_MARGIN * mean) * played + _NOISE_MARGIN * noise
    excess = np.maximum(0, remainder - allowed)
    share = np.clip(10 * misfit, *_LOCAL_SHARE)
    return excess.sum(axis=1) > np.maximum(share * level, _LOCAL_LEVEL * np.percentile(level[echoing], 70)), excess


def _in_turns(local: np.ndarray) -> np.ndarray:
    talking = local & (moving_sum(local, _TURN_REACH) > _TURN_FRAMES)
    return moving_sum(moving_sum(talking, _PAUSE) == 0, _PAUSE - _TURN_HANGOVER) == 0


def _with_hangover(local: np.ndarray) -> np.ndarray:
    return _in_turns(local) | (moving_sum(local, _KNOCK_HANGOVER) > 0)
