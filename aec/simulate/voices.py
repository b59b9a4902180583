"""Human voices: turns of talk, single words, laughs, whispers, screams and song."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy

from aec.simulate import formants
from aec.simulate.dsp import Signal, at_level, faded, from_frames, place, rms, to_frames
from aec.simulate.material import Recording
from aec.simulate.studio import Range, Studio


@cache
def _synthetic_talkers() -> list[Recording]:
    return [Recording(formants.synthetic_speech(15, seed=seed), formants.RATE) for seed in range(6)]


def talkers(s: Studio, *, far: bool = False) -> Sequence[Recording]:
    """Each end has every second recording, or half of the only one, so that they never say the same."""
    everyone = s.material.speech or _synthetic_talkers()
    if len(everyone) == 1:
        samples, rate = everyone[0].samples, everyone[0].rate
        everyone = [Recording(samples[: (len(samples) + 1) // 2], rate), Recording(samples[len(samples) // 2 :], rate)]
    return everyone[(far + s.seed + 1) % 2 :: 2]


def turns(s: Studio, speech: Sequence[Recording], turn_s: Range, pause_s: Range) -> Signal:
    """Turns of speech between pauses, from time zero. Turns that are all under a second are single words."""
    track, position, recording, speed = s.silence(), 0, s.pick(speech), s.speed(0.85, 1.25)
    while position < s.length:
        piece = recording, speed, min(s.samples(*turn_s), s.length - position + s.rate // 50)
        turn = word(s, *piece) if turn_s[1] < 1 else faded(s.excerpt(*piece), s.rate // 100)
        place(track, position, turn * s.log_between(0.7, 1.4))
        position += len(turn) + s.samples(*pause_s)
        if s.chance(0.3):
            recording = s.pick(speech)
    return track


def word(s: Studio, recording: Recording, speed: float, length: int) -> Signal:
    """The loudest of a few excerpts, so that it is no pause, at a power of 1."""
    sound = max((s.excerpt(recording, speed, length) for _ in range(3)), key=rms)
    return at_level(faded(sound, s.samples(0.0005, 0.05)))


def coloured(s: Studio, track: Signal) -> Signal:
    """In a colour of its own. Most recorded speech stops at 8 kHz, so treble that follows it is added."""
    if s.material.speech and s.truth["as_recorded"]:
        return track
    if s.rate > 16_000 and s.chance(0.8):
        source = s.equalise(track, low_hz=s.log_between(50, 5000))
        if s.chance(0.5):  # by its loudness alone, as a codec's bandwidth extension does
            source = s.equalise(np.abs(source), high_hz=s.log_between(20, 100))
        treble = s.equalise(source * s.white(), low_hz=7500, tilt_db=min(0, s.between(-12, 4)))
        track = track + at_level(treble, s.between(-40, -10)) * rms(track)
    return s.equalise(track, ripple_db=s.between(0, 5), tilt_db=s.between(-1.5, 2.5))


def whispered(s: Studio, voice: Signal) -> Signal:
    """Breath in the shape of the voice's formants, with no pitch and little bass."""
    power = scipy.ndimage.uniform_filter(np.abs(to_frames(voice, s.rate)) ** 2, (3, s.count(4, 8)))
    breath = from_frames(to_frames(s.white(), s.rate) * np.abs(power) ** s.between(0.4, 0.5), s.length)
    return at_level(s.equalise(breath, tilt_db=s.between(1, 5), low_hz=s.log_between(250, 900))) * rms(voice)


def laugh(s: Studio) -> Signal:
    """A vowel in breathy bursts that sink in pitch and level."""
    vowel = Recording(word(s, s.pick(talkers(s)), 1, s.rate // 4), s.rate)
    period, speed, bursts = s.samples(0.16, 0.26), s.log_between(1.1, 1.9), []
    for index in range(s.count(3, 8)):
        voice = s.excerpt(vowel, speed * 0.97**index, int(period * s.between(0.4, 0.65)))
        breath = faded(s.equalise(s.white(period), ripple_db=6, tilt_db=-3, low_hz=500), period // 2)
        burst = at_level(breath, s.between(-26, -10))
        place(burst, period // 4, at_level(faded(voice, period // 8)))
        bursts.append(burst * 0.88**index)
    return np.concatenate(bursts)


def scream(s: Studio) -> Signal:
    """A high pitch that rises and falls, made rough by a fast flutter."""
    length = s.samples(0.5, 2.5)
    arch = faded(np.ones(length, np.float32), int(length * s.between(0.1, 0.5))) ** 0.5 - 1
    hz = s.log_between(350, 1600) * np.exp(s.between(0.1, 0.6) * arch + s.between(0.01, 0.06) * s.wander(8, length))
    flutter = s.wander(s.log_between(60, 300), length) * s.between(0.05, 0.6)
    return _throat(s, hz * np.exp(0.06 * flutter), s.between(0.2, 1.2), s.between(-30, -8)) * (1 + flutter)


def song(s: Studio) -> Signal:
    """A few held notes, with a singer's vibrato and unsteadiness."""
    semitones = np.repeat(s.rng.integers(-4, 5, s.count(1, 3)), s.samples(0.7, 2.5)).astype(np.float32)
    semitones, length = scipy.ndimage.uniform_filter1d(semitones, s.samples(0.04, 0.2)), len(semitones)
    semitones += np.sin(2 * np.pi * s.between(4.5, 7) * s.times(length)) * s.log_between(0.05, 1)
    semitones += 0.15 * s.wander(3, length) + 0.06 * s.wander(60, length)
    hz = s.log_between(200, 1000) * 2 ** (semitones / 12)
    return _throat(s, hz, s.between(0.8, 2.5), s.between(-45, -22)) * np.exp(0.2 * s.wander(3, length))


def _throat(s: Studio, hz: Signal, slope: float, breath_db: float) -> Signal:
    source = at_level(s.tone(hz, 30, slope)) + at_level(s.white(len(hz)), breath_db)
    return at_level(
        faded(s.equalise(source, ripple_db=7, low_hz=250, high_hz=s.between(4000, 9000)), s.samples(0.03, 0.2))
    )
