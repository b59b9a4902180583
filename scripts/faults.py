"""What a listener would complain of in a simulated call. docs/benchmarks.md defines each fault."""

import numpy as np
from scipy.ndimage import maximum_filter1d

import aec
from aec.measure import voice_level
from aec.measure.signals import power, sine_window, spectra
from aec.measure.talk import loud_level
from aec.simulate import Call

FAULTS = "voice lost", "echo heard", "false talk", "missed talk"
HOP_S, LOWEST_HZ = 0.016, 100
SYLLABLE = 16  # frames: a quarter of a second
LOST_DB, HEARD_DB = -10, -15


def stream_with_flags(call: Call) -> tuple[np.ndarray, np.ndarray]:
    """The default canceller's output in step with the mic, and its talk flag for each sample."""
    canceller, block, outs, flags = aec.EchoCanceller(call.rate), call.rate // 50, [], []
    mic, far = (np.pad(signal, (0, block)).reshape(-1, block) for signal in (call.mic, call.far))
    for heard, played in zip(mic, far, strict=True):
        outs.append(canceller.process(mic=heard, far=played))
        flags.append(canceller.stats.near_talking)
    return np.concatenate(outs)[canceller.latency :][: len(call.mic)], np.repeat(flags, block)


def find_faults(call: Call, out: np.ndarray, talking: np.ndarray | None = None) -> dict[str, bool]:
    """`out` is in step with the mic, and so is `talking`, a canceller's talk flag for each sample."""
    hop = round(HOP_S * call.rate)
    starts = np.arange((len(out) - hop) // (hop * SYLLABLE) * SYLLABLE) * hop
    signals = call.mic, out, call.voice, call.echo, call.tones + call.noise
    mic, kept, voice, echo, other = (
        spectra(signal, starts, sine_window(2 * hop) ** 2)[:, round(2 * HOP_S * LOWEST_HZ) :] for signal in signals
    )

    def by_syllable(cells: np.ndarray) -> np.ndarray:
        return cells.reshape(len(cells) // SYLLABLE, -1).sum(axis=1, dtype=float)

    left, spoken, echoed, noise = (by_syllable(power(each)) for each in (kept, voice, echo, other))
    clear = (spoken > 0.2 * loud_level(spoken)) & (spoken > 0.1 * (echoed + noise))
    sums = voice_level.products(voice=voice, mic=mic, out=kept, bands=np.arange(0, mic.shape[1], 8))
    gains, powers, _ = voice_level.fit(sums)
    lost = by_syllable(gains * powers) < 10 ** (LOST_DB / 20) * by_syllable(powers)
    alone = (echoed > 0.03 * loud_level(echoed)) & (echoed > 100 * maximum_filter1d(spoken + noise, 3))
    faults = {"voice lost": any(clear & lost), "echo heard": sum(alone & (left > 10 ** (HEARD_DB / 10) * echoed)) >= 2}
    if talking is not None:
        flagged = by_syllable(talking[starts]) / SYLLABLE
        lately = maximum_filter1d(spoken > 1e-5 * loud_level(spoken), 5, origin=2)
        faults["false talk"] = flagged[~lately].sum() > 1
        faults["missed talk"] = any(np.convolve(clear & (flagged == 0), np.ones(4)) == 4)
    return faults
