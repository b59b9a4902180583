"""What the far end plays, and when the local talker speaks."""

import numpy as np
import scipy

from aec.simulate import dynamics, music, noises, voices
from aec.simulate.dsp import Signal, delayed, in_rows, place
from aec.simulate.studio import Studio

# For each kind of talk, the range of its turns and of its pauses, in seconds.
_FAR = {
    "monologue": ((3, 15), (0.02, 0.5)),
    "turns": ((1, 5), (0.3, 4)),
    "chime": ((1, 5), (0.3, 4)),
    "prompts": ((0.3, 1.5), (0.7, 4)),
    "words": ((0.2, 0.9), (1, 5)),
    "dialogue": ((4, 7), (2, 3.5)),
}
_LOCAL = {
    "monologue": ((0.5, 8), (0.02, 0.6)),
    "turns": ((0.5, 8), (0.5, 6)),
    "words": ((0.2, 0.9), (0.5, 4)),
    "syllables": ((0.08, 0.3), (0.5, 3)),
}


def far_end(s: Studio) -> Signal:
    kind = s.kind("far_end")
    start = s.samples(0.05, min(3, s.length / s.rate / 3)) * s.chance(0.65)
    if kind == "none":
        return s.silence()
    if kind in ("music", "noise"):
        return delayed(music.music(s) if kind == "music" else noises.steady(s) * (s.wander(0.5) > -0.5), start)
    far = voices.coloured(s, voices.turns(s, voices.talkers(s, far=True), *_FAR[kind]))
    if kind == "chime":  # it often comes before anyone speaks
        chime = music.chime(s)
        far = delayed(far, len(chime) + s.samples(0.3, 8))
        place(far, 0, chime * s.log_between(0.5, 3))
    return delayed(far, start)


def local_talker(s: Studio, heard: Signal) -> Signal:
    """`heard` is the far end, as late as its echo."""
    kind, speech = s.kind("talk"), voices.talkers(s)
    start = int(s.between(0, 0.55) * s.length) * s.chance(0.7)
    if kind == "none":
        return s.silence()
    if kind == "replies":
        voice = voices.turns(s, speech, (8, 15), (0.02, 0.1)) * _replying(s, heard)
    elif kind == "interruption":  # with the first echo, or soon after it
        later_s = s.between(-0.08, 0.08) if s.chance(0.5) else s.between(0, 0.8)
        start = max(0, int(np.argmax(np.abs(heard) >= np.abs(heard).max() / 10) + later_s * s.rate))
        first = voices.word(s, s.pick(speech), s.speed(0.85, 1.25), s.samples(0.8, 4))
        voice = delayed(voices.turns(s, speech, *_FAR["words"]), start + len(first) + s.samples(1, 6))
        place(voice, start, first)
    else:
        voice = delayed(voices.turns(s, speech, *_LOCAL[kind]), start)
    return voices.coloured(s, voice)


def _replying(s: Studio, heard: Signal) -> Signal:
    """1 in the far end's pauses and over the last part of its turns, and 0 elsewhere."""
    levels = np.abs(in_rows(heard, s.rate // dynamics.STEPS_PER_S)).max(axis=1)
    playing = scipy.ndimage.maximum_filter1d(levels > 1e-3 * levels.max(), 2 * dynamics.STEPS_PER_S // 3)
    replying, share = ~playing, s.setting("double_talk", round(s.between(0, 0.5), 2))
    replying[: playing.argmax()] = False
    for start, end in np.flatnonzero(np.diff(playing, prepend=False, append=False)).reshape(-1, 2):
        replying[end - round(share * (end - start)) : end] = True
    replying = scipy.ndimage.binary_opening(replying, np.ones(dynamics.STEPS_PER_S // 3))  # no half words
    return dynamics.for_each_sample(s, scipy.ndimage.uniform_filter1d(replying.astype(float), 5).round(3))
