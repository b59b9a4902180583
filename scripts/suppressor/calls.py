"""Simulated calls, each with its own talkers, room, devices and troubles."""

from dataclasses import dataclass

import numpy as np
import soxr

from scripts.suppressor import devices, events, rooms
from scripts.suppressor.sounds import Material, Signal, Studio, active_rms, at_level, rms

CALL_S, OPENING_S = 16, 5
RATES = {16_000: 0.81, 48_000: 0.11, 44_100: 0.02, 32_000: 0.01, 24_000: 0.01, 8_000: 0.04}
KINDS = {"speaker": 0.86, "headset": 0.1, "idle": 0.04}
OPENING_KINDS = {"speaker": 0.7, "headset": 0.28, "idle": 0.02}
FAR_ENDS = {"monologue": 0.43, "turns": 0.3, "agent": 0.11, "chime": 0.03, "music": 0.11, "noise": 0.02}
OPENING_FAR_ENDS = {"monologue": 0.4, "turns": 0.14, "agent": 0.26, "chime": 0.13, "music": 0.06, "noise": 0.01}


@dataclass
class Call:
    rate: int
    far: Signal  # (frames, channels)
    mic: Signal
    wanted: Signal  # all that the mic holds but echo: the local voice and the room's noise
    voice: Signal
    mic_power: float  # without any burst


def simulate(seed: int, material: Material, *, opening: bool, hard: bool) -> Call:
    """A `hard` call has worse devices, and in a hard opening the local talker mostly starts with the echo."""
    rng = np.random.default_rng(seed)
    rate = int(rng.choice(list(RATES), p=list(RATES.values())))
    studio = Studio(rng, rate, (OPENING_S if opening else CALL_S) * rate, harshness=2.5 if hard else 1)
    ideal = studio.chance(0.28) and (opening or not hard)  # a linear device at rest in a quiet room
    kind = studio.choose(OPENING_KINDS if opening else KINDS)

    channels = 2 if studio.chance(0.03) else 1
    far = [_far_end(studio, material, OPENING_FAR_ENDS if opening else FAR_ENDS) for _ in range(channels)]
    echo = _echo(studio, material, far, ideal) if kind == "speaker" else studio.silence()
    if kind == "idle":
        far = [at_level(studio.noise(), studio.between(-100, -55)) * studio.chance(0.6)]
    talks = kind != "speaker" or studio.chance(0.7 if opening else 0.82)
    voice = _local_voice(studio, material, opening) if talks else studio.silence()
    if hard and opening and studio.chance(0.75):
        voice = _interruption(studio, material, echo if echo.any() else far[0])
    noise = _room_noise(studio, material, ideal) * (min(1, 3 * active_rms(voice)) if voice.any() else 1)
    if kind != "speaker" and voice.any() and studio.chance(0.15):  # a headset that gates to digital silence
        noise = studio.silence()
    if not ideal and studio.trouble(0.12):  # a driver whose gate closes on echo and noise, but opens to a voice
        both, noise = devices.denoised(studio, echo + noise, noise)
        echo = both - noise
    mic, wanted, voice = _microphone(studio, echo, noise, voice, ideal)
    gain = 10 ** (studio.between(-50, -15) / 20) / rms(mic)
    call = Call(
        rate, np.stack(far, axis=1).astype(np.float32), mic * gain, wanted * gain, voice * gain, rms(mic * gain) ** 2
    )
    if not opening and studio.chance(0.03):
        _add_burst(studio, call)
    return call


def _add_burst(studio: Studio, call: Call) -> None:
    """A glitch at or far past full scale, in either signal or in both."""
    start, burst = studio.samples(1, 8), studio.white(studio.samples(0.01, 0.3)) * studio.log_between(0.3, 1000)
    where = studio.choose({"far": 0.3, "mic": 0.4, "both": 0.3})
    if where != "mic":
        events.place(call.far[:, 0], start, burst)
    if where != "far":
        events.place(call.mic, start, burst)


def _room_noise(studio: Studio, material: Material, ideal: bool) -> Signal:
    """Relative to the echo."""
    db = studio.between(-65, -28) if ideal else studio.between(-50, -4)
    if not ideal and studio.chance(0.03):  # the echo hardly shows
        db = studio.between(-4, 8)
    noise = at_level(studio.noise(), db)
    if not ideal and studio.chance(0.3):
        noise += at_level(events.room_noise(studio, material), min(db + studio.between(-10, 10), -8))
    return noise


def _far_end(studio: Studio, material: Material, kinds: dict[str, float]) -> Signal:
    kind = studio.choose(kinds)
    if kind == "music":
        far = studio.music(material.music)
        if material.effects and studio.chance(0.5):
            loop = studio.excerpt(studio.pick(material.effects), studio.log_between(0.7, 1.4), studio.length)
            far = at_level(far, 0) + at_level(np.resize(loop, studio.length), studio.between(-8, 8))
    elif kind == "noise":
        far = studio.noise() * (studio.wander(0.5) > -0.5)
    elif kind == "chime":
        chime = events.chime(studio, material.effects)
        far = rooms.delayed(studio.talker(material.speech, (1, 5), (0.3, 4)), len(chime) + studio.samples(0.3, 8))
        events.place(far, 0, chime * studio.log_between(0.5, 3))
    elif kind == "agent" and studio.chance(0.5):
        far = events.words(studio, material.speech, (1, 5))
    else:
        turns = {"monologue": ((3, 15), (0.02, 0.5)), "turns": ((1, 5), (0.3, 4)), "agent": ((0.3, 1.5), (0.7, 4))}
        far = studio.talker(material.speech, *turns[kind])
    if studio.chance(0.65):
        far = rooms.delayed(far, studio.samples(0.05, min(3, studio.length / studio.rate / 3)))
    if studio.chance(0.2):
        far = far * devices.compressor_gain(studio, far)
    if studio.chance(0.55):
        far = at_level(far, 0) + at_level(studio.noise(), studio.between(-60, -12))
    if studio.chance(0.15):
        (far,) = devices.denoised(studio, far)
    if studio.chance(0.1):  # clicks and chimes, which often come before anyone speaks
        far = at_level(far, 0) + at_level(studio.clatter(), studio.between(-25, -5))
    if studio.chance(0.2):  # rumble, or a restless DC offset
        far = at_level(far, 0) + at_level(studio.wander(studio.log_between(0.3, 80)), studio.between(-40, -6))
    if studio.chance(0.3):
        far = studio.equalise(far, low_hz=studio.log_between(30, 300), high_hz=studio.between(3400, 9000))
    db = studio.between(-65, -35) if studio.chance(0.12) else studio.between(-35, -14)
    return far * (10 ** (db / 20) / active_rms(far))


def _echo(studio: Studio, material: Material, far: list[Signal], ideal: bool) -> Signal:
    """At a level of 0 dB while it sounds."""
    echo = sum(_through_room(studio, material, channel, ideal) for channel in far)
    if studio.chance(0.04):  # a second loudspeaker, as over Bluetooth
        second = at_level(_through_room(studio, material, far[0], ideal), studio.between(-14, 4))
        echo = at_level(echo, 0) + rooms.delayed(second, studio.samples(0.06, 0.6))
    if studio.chance(0.15 if ideal else 0.4):
        drift = studio.log_between(5e-6, 5e-4) * studio.rng.choice([-1, 1])
        echo = np.resize(soxr.resample(echo, studio.rate, studio.rate * (1 + drift), "MQ"), studio.length)
    delay = (
        studio.samples(0.2, 2 if studio.chance(0.3) else 1)
        if studio.chance(0.25)
        else studio.samples(0.008, 0.2) * studio.chance(0.96)
    )
    heard, event = rooms.delayed(echo, delay), studio.samples(3, 14)
    if studio.chance(0.12):
        jump = studio.samples(0.001, 0.3) * studio.rng.choice([-1, 1])
        heard[event:] = rooms.delayed(echo, int(np.clip(delay + jump, 0, 2 * studio.rate)))[event:]
    elif not ideal and studio.trouble(0.06):  # a driver that drops and repeats buffers all the time
        for event in np.sort(studio.rng.integers(studio.length, size=studio.rng.integers(3, 12))):
            heard[event:] = rooms.delayed(echo, delay + studio.samples(0.001, 0.07))[event:]
    elif studio.chance(0.05):  # the speaker is unmuted, or muted
        heard[slice(event) if studio.chance(0.7) else slice(event, None)] = 0
    elif studio.chance(0.06):
        heard[event:] *= studio.log_between(0.25, 4)
    if not ideal and studio.trouble(0.2):
        heard = devices.half_cancelled(studio, heard)
    return heard / active_rms(heard)


def _through_room(studio: Studio, material: Material, far: Signal, ideal: bool) -> Signal:
    if not ideal and studio.chance(0.4):
        far = far * devices.compressor_gain(studio, far)
    if studio.chance(0.25 if ideal else 0.6):
        far = devices.distorted(studio, far)
    decay_s = 0.008 if studio.chance(0.04) else studio.log_between(0.1, 0.55 if ideal else 0.9)
    if studio.trouble(0.06):  # a hall
        decay_s = studio.between(0.8, 2)
    direct_db = studio.between(-3, 18) if ideal else studio.between(-10, 15)
    paths = [rooms.response(studio, material.rooms, decay_s, direct_db) for _ in range(3)]
    paths[1:] = [rooms.delayed(path, studio.rng.integers(studio.rate // 500)) for path in paths[1:]]
    speaker = rooms.coloured(
        studio,
        np.ones(1, np.float32),
        ripple_db=studio.between(0, 4 if ideal else 8),
        tilt_db=0 if ideal else studio.between(-2, 5 if studio.chance(0.85) else 10),
        low_hz=studio.log_between(2, 200) if ideal else studio.log_between(80, 900),
        high_hz=studio.log_between(5000, 30_000),
    )
    far = rooms.convolve(far, speaker)
    if ideal or studio.chance(0.2):
        echo = rooms.convolve(far, paths[0])
    elif studio.trouble(0.12):  # so restless that no filter can follow
        echo = rooms.moving(studio, far, paths, studio.log_between(0.7, 5), studio.log_between(3, 25))
    else:
        echo = rooms.moving(studio, far, paths, studio.log_between(0.02, 0.8), studio.log_between(0.2, 4))
    if studio.chance(0.14):  # the laptop is put somewhere else
        event = studio.samples(3, 14)
        echo[event:] = rooms.convolve(far, paths[1])[event:] * studio.log_between(0.5, 2)
    return echo


def _local_voice(studio: Studio, material: Material, opening: bool) -> Signal:
    """Relative to the echo."""
    single_words = studio.chance(0.3)
    if single_words:
        voice = events.words(studio, material.speech, (0.5, 4))
    else:
        voice = studio.talker(material.speech, (0.5, 8), (0.02, 0.6) if studio.chance(0.45) else (0.5, 6))
    if studio.chance(0.04):
        events.place(voice, studio.rng.integers(studio.length), events.laugh(studio, material.speech))
    if studio.chance(0.5):
        room = rooms.response(studio, material.rooms, studio.log_between(0.15, 0.7), studio.between(-3, 15))
        voice = rooms.convolve(voice, room)
    if studio.chance(0.4):
        voice = studio.equalise(voice, low_hz=studio.log_between(60, 400), high_hz=studio.log_between(4000, 24_000))
    db = np.clip(studio.rng.normal(-5 if single_words else 0, 8), -18, 22)
    start_s = studio.between(0, 3 if opening else 9) * studio.chance(0.85 if opening else 0.7)
    return rooms.delayed(voice * float(10 ** (db / 20) / active_rms(voice)), int(start_s * studio.rate))


def _interruption(studio: Studio, material: Material, echo: Signal) -> Signal:
    """A talker who starts with the echo, or soon after it."""
    speech = events.word(studio, studio.pick(material.speech), studio.log_between(0.85, 1.25), studio.samples(0.8, 4))
    onset = int(np.argmax(np.abs(echo) >= np.abs(echo).max() / 10))
    later_s = studio.between(-0.08, 0.08) if studio.chance(0.5) else studio.between(0, 0.8)
    voice = studio.silence()
    events.place(voice, max(0, onset + int(later_s * studio.rate)), speech * 10 ** (studio.rng.normal(-1, 4) / 20))
    return studio.voiced(voice)


def _microphone(studio: Studio, echo: Signal, noise: Signal, voice: Signal, ideal: bool) -> list[Signal]:
    """The mic's signal, the wanted part of it and the voice in that, after whatever the driver does to them."""
    parts = [echo + noise + voice, noise + voice, voice]
    if ideal:
        return parts
    if studio.chance(0.22):  # noise that only the echo lets through is not wanted
        parts = devices.denoised(studio, *parts)
    mic = parts[0]
    gain = devices.compressor_gain(studio, mic) if studio.chance(0.2) else np.ones_like(mic)
    if studio.chance(0.12):
        gain *= np.minimum(1, rms(mic) * studio.log_between(2, 8) / (np.abs(mic * gain) + 1e-12))
    if studio.chance(0.15):  # the device takes a moment to wake
        gain[: studio.samples(0.02, 1)] = 0
    return [part * gain for part in parts]
