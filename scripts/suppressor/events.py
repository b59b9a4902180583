"""Short and restless sounds: words, laughs, chimes, keys and crowds, recorded or synthetic."""

import numpy as np

from scripts.suppressor import rooms
from scripts.suppressor.sounds import Material, Recording, Signal, Studio, at_level, rms


def place(track: Signal, start: int, sound: Signal) -> None:
    track[start : start + len(sound)] += sound[: max(0, len(track) - start)]


def word(studio: Studio, recording: Recording, speed: float, length: int) -> Signal:
    """The loudest of a few excerpts, so that it is no pause, at a power of 1."""
    sound = max((studio.excerpt(recording, speed, length) for _ in range(3)), key=rms)
    edge = np.minimum(np.arange(len(sound)), np.arange(len(sound))[::-1]) / studio.samples(0.004, 0.05)
    return at_level(sound * np.minimum(1, edge).astype(np.float32), 0)


def words(studio: Studio, speech: list[Recording], pause_s: tuple[float, float]) -> Signal:
    """One talker's single words, from time zero."""
    track, position = studio.silence(), 0
    recording, speed = studio.pick(speech), studio.log_between(0.85, 1.25)
    while position < studio.length:
        sound = word(studio, recording, speed, studio.samples(0.2, 0.9))
        place(track, position, sound * studio.log_between(0.6, 1.6))
        position += len(sound) + studio.samples(*pause_s)
    return studio.voiced(track)


def laugh(studio: Studio, speech: list[Recording]) -> Signal:
    """A recorded vowel in breathy bursts that sink in pitch and level."""
    vowel = Recording(word(studio, studio.pick(speech), 1, studio.rate // 4), studio.rate)
    period, speed, bursts = studio.samples(0.16, 0.26), studio.log_between(1.1, 1.9), []
    for index in range(studio.rng.integers(3, 9)):
        voice = studio.excerpt(vowel, speed * 0.97**index, int(period * studio.between(0.4, 0.65)))
        breath = studio.equalise(studio.white(period), ripple_db=6, tilt_db=-3, low_hz=500) * np.hanning(period)
        burst = at_level(breath.astype(np.float32), studio.between(-26, -10))
        place(burst, period // 4, at_level(voice * np.hanning(len(voice)) ** 0.5, 0))
        bursts.append(burst * 0.88**index)
    return np.concatenate(bursts)


def chime(studio: Studio, effects: list[Recording]) -> Signal:
    """A notification or a ring tone, at a power of 1."""
    if effects and studio.chance(0.3):
        return at_level(studio.excerpt(studio.pick(effects), studio.log_between(0.6, 1.6), studio.samples(0.3, 2)), 0)
    time = np.arange(studio.samples(0.1, 1), dtype=np.float32) / studio.rate
    envelope = np.exp(-time * studio.log_between(0.3, 20)) * np.minimum(1, time * studio.log_between(60, 5000))
    ratios = np.append(1, studio.rng.choice([1.1, 1.26, 1.5, 2, 2.76, 3, 4], studio.rng.integers(4), replace=False))
    step, notes = int(len(time) * studio.between(0.3, 1.5)), studio.rng.choice([1, 1, 2, 3])
    track, root_hz = np.zeros((notes - 1) * step + len(time), np.float32), studio.log_between(300, 2000)
    for note in range(notes):
        hz = root_hz * ratios * 2 ** (studio.rng.integers(-5, 8) / 12)
        loudness = studio.rng.uniform(0.2, 1, len(hz)) * (hz < studio.rate / 2)
        place(track, note * step, envelope * (loudness @ np.sin(2 * np.pi * hz[:, None] * time)))
    return at_level(track, 0)


def typing(studio: Studio) -> Signal:
    """Runs of keys, each a click on the way down and a weaker one on the way up."""
    length, keys = studio.rate // 10, []
    time = np.arange(length, dtype=np.float32) / studio.rate
    click_s, thud = studio.log_between(0.0007, 0.01), studio.log_between(0.02, 1.5)
    for _ in range(6):
        click = studio.equalise(studio.white(length) * np.exp(-time / click_s), ripple_db=5)
        body = np.sin(2 * np.pi * studio.log_between(90, 700) * time) * np.exp(-time / studio.log_between(0.004, 0.025))
        keys.append(at_level(click, 0) + thud * at_level(body, 0))
    track, position, pace_s = studio.silence(), 0, studio.log_between(0.06, 0.3)
    while position < studio.length:
        for start, loudness in (position, 1), (position + studio.samples(0.04, 0.13), 0.4):
            place(track, start, keys[studio.rng.integers(6)] * loudness * studio.log_between(0.3, 1.5))
        position += studio.samples(0.4, 2.5) if studio.chance(0.07) else studio.samples(pace_s / 2, 2 * pace_s)
    return studio.equalise(track, ripple_db=5, tilt_db=studio.between(-4, 2))


def knocks(studio: Studio, effects: list[Recording]) -> Signal:
    """Cups, doors and telephones."""
    track = studio.silence()
    for _ in range(studio.rng.integers(1, 4)):
        sound = chime(studio, []) if studio.chance(0.1) or not effects else None
        if sound is None:
            sound = studio.excerpt(studio.pick(effects), studio.log_between(0.6, 2), studio.rate)
        for start in studio.rng.integers(studio.length, size=int(studio.log_between(1, 14))):
            place(track, start, sound * studio.log_between(0.2, 1))
    return track


def babble(studio: Studio, material: Material) -> Signal:
    """A crowd at some distance."""
    crowd = studio.silence()
    for _ in range(studio.rng.integers(3, 6)):
        talker = np.resize(
            studio.excerpt(studio.pick(material.speech), studio.log_between(0.85, 1.2), studio.length), studio.length
        )
        for _ in range(studio.rng.integers(2, 6)):
            crowd += np.roll(talker, studio.rng.integers(studio.length)) * studio.log_between(0.5, 1)
    room = rooms.response(studio, [], studio.log_between(0.4, 1.2), studio.between(-15, -3))
    return studio.equalise(rooms.convolve(crowd, room), ripple_db=3, tilt_db=studio.between(-2, 1))


def fan(studio: Studio) -> Signal:
    """Rushing air, and the whine of the blades."""
    hz = studio.log_between(40, 700) * (1 + studio.log_between(1e-4, 0.02) * studio.wander(0.5))
    phase = 2 * np.pi / studio.rate * np.cumsum(hz, dtype=float)
    harmonics = [k for k in range(1, studio.rng.integers(2, 8)) if k * hz.max() < studio.rate / 2]
    whine = sum(studio.between(0, 1) * np.sin((k * phase % (2 * np.pi)).astype(np.float32)) for k in harmonics)
    return at_level(studio.noise(), 0) + at_level(whine, studio.between(-25, 3))


def recorded(studio: Studio, noises: list[Recording]) -> Signal:
    sound = np.resize(studio.excerpt(studio.pick(noises), studio.log_between(0.75, 1.33), studio.length), studio.length)
    return studio.equalise(sound, ripple_db=studio.between(0, 4), tilt_db=studio.between(-1.5, 1.5))


def room_noise(studio: Studio, material: Material) -> Signal:
    """One kind of noise that a room may hold, at a power of 1."""
    kinds = [
        (0.5 if material.noises else 0, lambda: recorded(studio, material.noises)),
        (0.14, lambda: babble(studio, material)),
        (0.1, lambda: typing(studio)),
        (0.08, lambda: fan(studio)),
        (0.08, studio.noise),
        (0.06, lambda: knocks(studio, material.effects)),
        (0.04, studio.clatter),
    ]
    shares = np.array([share for share, _ in kinds])
    return at_level(kinds[studio.rng.choice(len(kinds), p=shares / shares.sum())][1](), 0)
