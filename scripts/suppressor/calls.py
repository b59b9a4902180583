"""Simulated calls, each with its own talkers, room, devices and troubles."""

from dataclasses import dataclass

import numpy as np
import soxr

from scripts.suppressor import devices, rooms
from scripts.suppressor.sounds import Recording, Signal, Studio, at_level, rms

CALL_S = 16
RATES = {16_000: 0.77, 48_000: 0.13, 44_100: 0.03, 32_000: 0.02, 24_000: 0.01, 8_000: 0.04}


@dataclass
class Material:
    speech: list[Recording]
    music: list[Recording]
    rooms: list[Recording]


@dataclass
class Call:
    rate: int
    far: Signal  # (frames, channels)
    mic: Signal
    wanted: Signal  # all that the mic holds but echo: the local voice and the room's noise


def simulate(seed: int, material: Material) -> Call:
    rng = np.random.default_rng(seed)
    rate = int(rng.choice(list(RATES), p=list(RATES.values())))
    studio = Studio(rng, rate, CALL_S * rate)
    ideal = studio.chance(0.3)  # a linear device at rest in a quiet room
    kind = rng.choice(["speaker", "headset", "idle"], p=[0.86, 0.1, 0.04])

    far = [_far_end(studio, material) for _ in range(2 if studio.chance(0.04) else 1)]
    echo = _echo(studio, material, far, ideal) if kind == "speaker" else studio.silence()
    if kind == "idle":
        far = [at_level(studio.noise(), studio.between(-100, -55))]
    voice = _local_voice(studio, material) if kind != "speaker" or studio.chance(0.8) else studio.silence()
    noise_db = studio.between(-60, -28) if ideal else studio.between(-50, -4)
    noise = at_level(studio.noise(), noise_db + min(0, 20 * np.log10(rms(voice) * 3)) * voice.any())
    if not ideal and studio.chance(0.2):
        noise += at_level(studio.clatter(), min(noise_db + studio.between(-10, 8), -10))
    if kind == "speaker" and rate > 16_000:  # the suppressor is to take the top of the hiss with the echo
        kept = studio.equalise(noise, high_hz=8300)
        echo, noise = echo + noise - kept, kept
    mic, wanted = _microphone(studio, echo, voice + noise, ideal)
    gain = 10 ** (studio.between(-50, -15) / 20) / rms(mic)
    return Call(rate, np.stack(far, axis=1).astype(np.float32), mic * gain, wanted * gain)


def _far_end(studio: Studio, material: Material) -> Signal:
    kind = studio.rng.choice(["monologue", "turns", "agent", "music", "noise"], p=[0.44, 0.34, 0.1, 0.1, 0.02])
    if kind == "music":
        far = studio.music(material.music)
    elif kind == "noise":
        far = studio.noise() * (studio.wander(0.5) > -0.5)
    else:
        turns = {"monologue": ((3, 15), (0.02, 0.5)), "turns": ((1, 5), (0.3, 4)), "agent": ((0.3, 1.5), (0.7, 4))}
        far = studio.talker(material.speech, *turns[kind])
    if studio.chance(0.6):
        far = rooms.delayed(far, studio.samples(0.05, 3))
    if studio.chance(0.2):
        far = far * devices.compressor_gain(studio, far)
    if studio.chance(0.55):
        far = at_level(far, 0) + at_level(studio.noise(), studio.between(-60, -12))
    if studio.chance(0.15):
        frames = devices.to_frames(studio, far)
        far = devices.from_frames(studio, frames * devices.denoiser_gains(studio, frames))
    if studio.chance(0.1):  # clicks and chimes, which often come before anyone speaks
        far = at_level(far, 0) + at_level(studio.clatter(), studio.between(-25, -5))
    if studio.chance(0.2):  # rumble, or a restless DC offset
        far = at_level(far, 0) + at_level(studio.wander(studio.log_between(0.3, 80)), studio.between(-40, -6))
    if studio.chance(0.3):
        far = studio.equalise(far, low_hz=studio.log_between(30, 300), high_hz=studio.between(3400, 9000))
    return at_level(far, studio.between(-65, -35) if studio.chance(0.12) else studio.between(-35, -14))


def _echo(studio: Studio, material: Material, far: list[Signal], ideal: bool) -> Signal:
    """At a level of 0 dB."""
    echo = sum(_through_room(studio, material, channel, ideal) for channel in far)
    if studio.chance(0.15 if ideal else 0.4):
        drift = studio.log_between(5e-6, 5e-4) * studio.rng.choice([-1, 1])
        echo = np.resize(soxr.resample(echo, studio.rate, studio.rate * (1 + drift), "MQ"), studio.length)
    delay = studio.samples(0.2, 1) if studio.chance(0.22) else studio.samples(0.008, 0.2) * studio.chance(0.96)
    heard, event = rooms.delayed(echo, delay), studio.samples(3, 14)
    if studio.chance(0.12):
        jump = studio.samples(0.001, 0.3) * studio.rng.choice([-1, 1])
        heard[event:] = rooms.delayed(echo, int(np.clip(delay + jump, 0, studio.rate)))[event:]
    elif not ideal and studio.chance(0.06):  # a driver that drops and repeats buffers all the time
        for event in np.sort(studio.rng.integers(studio.length, size=studio.rng.integers(3, 12))):
            heard[event:] = rooms.delayed(echo, delay + studio.samples(0.001, 0.07))[event:]
    elif studio.chance(0.05):  # the speaker is unmuted, or muted
        heard[slice(event) if studio.chance(0.7) else slice(event, None)] = 0
    elif studio.chance(0.06):
        heard[event:] *= studio.log_between(0.25, 4)
    if not ideal and studio.chance(0.2):
        heard = devices.half_cancelled(studio, heard)
    return at_level(heard, 0)


def _through_room(studio: Studio, material: Material, far: Signal, ideal: bool) -> Signal:
    if not ideal and studio.chance(0.4):
        far = far * devices.compressor_gain(studio, far)
    if studio.chance(0.25 if ideal else 0.6):
        far = devices.distorted(studio, far)
    decay_s = 0.008 if studio.chance(0.04) else studio.log_between(0.1, 0.55 if ideal else 0.9)
    direct_db = studio.between(-3, 18) if ideal else studio.between(-10, 15)
    paths = [rooms.response(studio, material.rooms, decay_s, direct_db) for _ in range(3)]
    paths[1:] = [rooms.delayed(path, studio.rng.integers(studio.rate // 500)) for path in paths[1:]]
    speaker = rooms.coloured(
        studio,
        np.ones(1, np.float32),
        ripple_db=studio.between(0, 4 if ideal else 8),
        tilt_db=0 if ideal else studio.between(-2, 5),
        low_hz=studio.log_between(2, 200) if ideal else studio.log_between(80, 900),
        high_hz=studio.log_between(5000, 30_000),
    )
    far = rooms.convolve(far, speaker)
    if ideal or studio.chance(0.2):
        echo = rooms.convolve(far, paths[0])
    elif studio.chance(0.12):  # so restless that no filter can follow
        echo = rooms.moving(studio, far, paths, studio.log_between(0.7, 5), studio.log_between(3, 25))
    else:
        echo = rooms.moving(studio, far, paths, studio.log_between(0.02, 0.8), studio.log_between(0.2, 4))
    if studio.chance(0.14):  # the laptop is put somewhere else
        event = studio.samples(3, 14)
        echo[event:] = rooms.convolve(far, paths[1])[event:] * studio.log_between(0.5, 2)
    return echo


def _local_voice(studio: Studio, material: Material) -> Signal:
    pauses = (0.02, 0.6) if studio.chance(0.45) else (0.5, 6)
    voice = studio.talker(material.speech, (0.5, 8), pauses)
    if studio.chance(0.6):
        room = rooms.response(studio, material.rooms, studio.log_between(0.15, 0.7), studio.between(-3, 15))
        voice = rooms.convolve(voice, room)
    if studio.chance(0.4):
        voice = studio.equalise(voice, low_hz=studio.log_between(60, 400), high_hz=studio.log_between(4000, 24_000))
    voice = at_level(voice, float(np.clip(studio.rng.normal(0, 8), -18, 22)))
    return rooms.delayed(voice, int(studio.between(0, 10) * studio.rate) if studio.chance(0.65) else 0)


def _microphone(studio: Studio, echo: Signal, wanted: Signal, ideal: bool) -> tuple[Signal, Signal]:
    """The mic's signal and the wanted part of it, after whatever the driver does to both."""
    mic = echo + wanted
    if ideal:
        return mic, wanted
    if studio.chance(0.25):
        frames = devices.to_frames(studio, mic)
        gains = devices.denoiser_gains(studio, frames)
        mic, wanted = (devices.from_frames(studio, f * gains) for f in (frames, devices.to_frames(studio, wanted)))
    gain = devices.compressor_gain(studio, mic) if studio.chance(0.2) else np.ones_like(mic)
    if studio.chance(0.12):
        gain *= np.minimum(1, rms(mic) * studio.log_between(2, 8) / (np.abs(mic * gain) + 1e-12))
    if studio.chance(0.15):  # the device takes a moment to wake
        gain[: studio.samples(0.02, 1)] = 0
    return mic * gain, wanted * gain
