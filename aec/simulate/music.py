"""Music, chimes and a telephone's keypad."""

import numpy as np

from aec.simulate.dsp import Signal, at_level, faded, place
from aec.simulate.studio import Studio


def music(s: Studio) -> Signal:
    if s.uses(s.material.music, 0.5):
        return s.loop(s.material.music, 0.6, 1.5)
    beat = s.samples(0.11, 0.4)
    parts = [_melody(s, beat, s.log_between(45, 700)) for _ in range(s.count(1, 4))]
    parts += [hits(s, np.arange(0, s.length, beat * s.count(1, 4))) for _ in range(2 * s.chance(0.7))]
    if s.material.effects and s.chance(0.5):
        parts.append(s.loop(s.material.effects, 0.7, 1.4) * 2)
    return np.sum([at_level(part, s.between(-15, 0)) for part in parts], axis=0)


def _melody(s: Studio, beat: int, root_hz: float) -> Signal:
    time, timbre = s.times(beat * s.count(1, 6)), (s.count(1, 14), s.between(0.5, 2))
    envelope = faded(np.exp(-time * s.log_between(0.5, 15)), s.rate // 150)
    notes = [envelope * s.tone(0 * time + root_hz * 2 ** (s.count(0, 19) / 12), *timbre) for _ in range(7)]
    track = s.silence()
    for start in range(0, s.length, beat * s.count(1, 3)):
        place(track, start, s.pick(notes) * s.between(0.2, 1))
    return track


def hits(s: Studio, starts: np.ndarray) -> Signal:
    """Drums, keys or knocks."""
    track, decay = s.silence(), np.exp(np.linspace(0, -7, s.samples(0.01, 0.3), dtype=np.float32))
    for start in starts:
        place(track, start, s.white(len(decay)) * decay * s.between(0.2, 1))
    return s.equalise(track, ripple_db=6, tilt_db=s.between(-9, 3))


def chime(s: Studio) -> Signal:
    """A notification or a ring tone, at a power of 1."""
    if s.material.effects and s.chance(0.3):
        return at_level(s.excerpt(s.pick(s.material.effects), s.log_between(0.6, 1.6), s.samples(0.3, 2)))
    time = s.times(s.samples(0.1, 1))
    envelope = np.exp(-time * s.log_between(0.3, 20)) * np.minimum(1, time * s.log_between(60, 5000))
    ratios = np.append(1, s.rng.choice([1.1, 1.26, 1.5, 2, 2.76, 3, 4], s.count(0, 3), replace=False))
    step, notes = int(len(time) * s.between(0.3, 1.5)), s.pick([1, 1, 2, 3])
    track, root_hz = np.zeros((notes - 1) * step + len(time), np.float32), s.log_between(300, 2000)
    for note in range(notes):
        hz = root_hz * ratios * 2 ** (s.count(-5, 7) / 12)
        loudness = s.rng.uniform(0.2, 1, len(hz)) * (hz < s.rate / 2)
        place(track, note * step, envelope * (loudness @ np.sin(2 * np.pi * hz[:, None] * time)))
    return at_level(track)


def keypad(s: Studio) -> Signal:
    """A run of DTMF digits, each at a power of about 1."""
    track, position, twist = s.silence(), s.count(0, s.length // 2), s.log_between(0.7, 1.6)
    for _ in range(s.count(2, 16)):
        phase = 2 * np.pi * s.times(s.samples(0.045, 0.4))
        low, high = np.sin(s.pick([697, 770, 852, 941]) * phase), np.sin(s.pick([1209, 1336, 1477, 1633]) * phase)
        place(track, position, faded(low + twist * high, s.samples(0.0005, 0.005)))
        position += len(phase) + s.samples(0.05, 0.9)
    return track
