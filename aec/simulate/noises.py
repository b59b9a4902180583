"""What a room holds beside its talker."""

import numpy as np

from aec.simulate import music, rooms, voices
from aec.simulate.dsp import Signal, at_level, convolve, faded, place
from aec.simulate.studio import Studio


def any_noise(s: Studio) -> Signal:
    """One kind, at a power of 1."""
    shares = {recorded: 60 * bool(s.material.noise), babble: 12, typing: 10, fan: 10, steady: 8, knocks: 6, clatter: 4}
    return at_level(s.choose(shares | {machine: 7, traffic: 7, animal: 7, clock: 4, wind: 3})(s))


def recorded(s: Studio) -> Signal:
    """At another speed, in another colour and at times backward or in a room, so that a few recordings go far."""
    noise = s.loop(s.material.noise, *s.pick([(0.8, 1.25), (0.5, 1.8)]))
    if s.truth["as_recorded"]:
        return noise
    noise = s.equalise(noise[:: s.pick([1, 1, 1, -1])], ripple_db=s.between(0, 6), tilt_db=s.between(-2.5, 2))
    return convolve(noise, rooms.response(s, s.log_between(0.2, 1), s.between(-8, 8))) if s.chance(0.25) else noise


def steady(s: Studio) -> Signal:
    """Hiss or rumble, at times with hum or a slow swell."""
    if s.chance(0.2):
        return s.white()
    shape = {"ripple_db": s.between(0, 5), "tilt_db": s.between(-7, 0), "low_hz": s.log_between(10, 200)}
    noise = at_level(s.equalise(s.white(), **shape))
    if s.chance(0.2):
        noise += s.tone(s.silence() + s.log_between(48, 300), s.pick([1, 1, 12]), 1) * s.log_between(0.3, 4)
    if s.chance(0.25):
        noise *= np.exp(s.wander(s.log_between(0.3, 8)) * s.between(0.05, 0.4))
    return at_level(noise)


def fan(s: Studio) -> Signal:
    """Rushing air, and the whine of the blades."""
    hz = s.log_between(40, 700) * (1 + s.log_between(1e-4, 0.02) * s.wander(0.5))
    return steady(s) + at_level(s.tone(hz, s.count(1, 12), s.between(0, 1)), s.between(-25, 6))


def machine(s: Studio) -> Signal:
    """A motor that changes speed, and a drum or a wheel that turns with it."""
    speed = np.exp(s.between(0.01, 0.3) * s.wander(0.2))
    motor = s.equalise(s.tone(s.log_between(25, 400) * speed, 40, s.between(0, 1)), ripple_db=8)
    turning = np.exp(s.tone(s.log_between(0.7, 15) * speed, 4, 1) * s.between(0.1, 1.2))
    return (steady(s) + at_level(motor, s.between(-12, 10))) * turning


def traffic(s: Studio) -> Signal:
    """Tyres and engines that swell and pass."""
    engine = s.tone(s.log_between(25, 120) * np.exp(0.2 * s.wander(0.3)), 25, s.between(0.5, 1.5))
    tyres = s.equalise(s.white(), ripple_db=4, tilt_db=s.between(-6, -2), low_hz=40)
    return (at_level(tyres) + at_level(engine, s.between(-15, 5))) * np.exp(s.between(0.3, 1) * s.wander(0.4))


def animal(s: Studio) -> Signal:
    """A dog's barks or a bird's chirps, in bouts."""
    hz, lasts_s, harmonics, breath_db = s.pick([(450.0, 0.17, 14, -6), (2600.0, 0.08, 2, -35)])
    track, position, hz, glide = s.silence(), 0, hz * s.log_between(0.55, 1.5), s.between(-0.7, 0.4)
    while position < s.length:
        along = np.linspace(0, 1, s.samples(0.6 * lasts_s, 1.6 * lasts_s), dtype=np.float32)
        pitch = hz * np.exp(glide * along - (along - 0.3) ** 2 + 0.04 * s.wander(200, len(along)))
        cry = at_level(s.tone(pitch, harmonics, 0.7)) + at_level(s.white(len(along)), breath_db)
        place(track, position, faded(cry * np.exp(-3 * along), s.rate // 100) * s.log_between(0.5, 1))
        position += len(along) + (s.samples(0.8, 3) if s.chance(0.3) else s.samples(lasts_s / 2, 2 * lasts_s))
    track = s.equalise(track, ripple_db=6, tilt_db=-3, low_hz=250)
    return convolve(track, rooms.response(s, s.log_between(0.2, 0.8), s.between(-5, 10)))


def _click(s: Studio, click_s: float, thud: float) -> Signal:
    time = s.times(s.rate // 10)
    click = s.equalise(s.white(len(time)) * np.exp(-time / click_s), ripple_db=5)
    body = np.sin(2 * np.pi * s.log_between(90, 2000) * time) * np.exp(-time / s.log_between(0.004, 0.025))
    return at_level(click) + thud * at_level(body)


def clock(s: Studio) -> Signal:
    track, ticks = s.silence(), [_click(s, s.log_between(0.001, 0.02), s.log_between(0.1, 2)) for _ in range(2)]
    for index, start in enumerate(range(0, s.length, s.samples(0.2, 1))):
        place(track, start, ticks[index % 2])
    return track


def typing(s: Studio) -> Signal:
    """Runs of keys, each a click on the way down and a weaker one on the way up."""
    kind = s.log_between(0.0007, 0.01), s.log_between(0.02, 1.5)
    track, position, pace_s, keys = s.silence(), 0, s.log_between(0.06, 0.3), [_click(s, *kind) for _ in range(6)]
    while position < s.length:
        for start, loudness in (position, 1), (position + s.samples(0.04, 0.13), 0.4):
            place(track, start, s.pick(keys) * loudness * s.log_between(0.3, 1.5))
        position += s.samples(0.4, 2.5) if s.chance(0.07) else s.samples(pace_s / 2, 2 * pace_s)
    return s.equalise(track, ripple_db=5, tilt_db=s.between(-4, 2))


def knocks(s: Studio) -> Signal:
    """Cups, doors and telephones."""
    track, effects = s.silence(), s.material.effects
    for _ in range(s.count(1, 3)):
        sound = (
            s.excerpt(s.pick(effects), s.log_between(0.6, 2), s.rate) if effects and s.chance(0.9) else music.chime(s)
        )
        for start in s.rng.integers(s.length, size=int(s.log_between(1, 14))):
            place(track, start, sound * s.log_between(0.2, 1))
    return track


def clatter(s: Studio) -> Signal:
    return music.hits(s, s.rng.integers(s.length, size=int(s.log_between(2, 80))))


def wind(s: Studio) -> Signal:
    """Gusts, breath or a hand on the microphone."""
    return s.equalise(s.white(), tilt_db=s.between(-12, -6), low_hz=20) * np.exp(1.2 * s.wander(s.log_between(0.5, 6)))


def babble(s: Studio) -> Signal:
    """A crowd at some distance."""
    crowd = s.silence()
    for talker in [s.loop(voices.talkers(s), 0.85, 1.2) for _ in range(s.count(3, 5))]:
        for _ in range(s.count(2, 5)):
            crowd += np.roll(talker, s.rng.integers(s.length)) * s.log_between(0.5, 1)
    room = rooms.synthetic(s, s.log_between(0.4, 1.2), s.between(-15, -3))
    return convolve(crowd, s.equalise(room, ripple_db=3, tilt_db=s.between(-2, 1)))
