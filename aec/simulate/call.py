"""One call, drawn by chance: who talks, through which devices, in what room and with which troubles."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from aec.simulate import parties, rooms
from aec.simulate.dsp import Signal, active_rms, convolve, delayed, gain, rms
from aec.simulate.material import Material
from aec.simulate.noises import steady
from aec.simulate.studio import Studio
from aec.simulate.troubles import TROUBLES

ECHO_PATHS = {"room": 0.82, "line": 0.04, "none": 0.14}  # a line's hybrid has a short echo, and a headset none


@dataclass(frozen=True, eq=False)
class Call:
    """The four parts are as they are in `mic`, after all that its driver did, and add up to it."""

    rate: int
    far: Signal  # (frames,), or (frames, channels) for several loudspeakers
    mic: Signal
    echo: Signal
    voice: Signal
    tones: Signal  # a keypad's: to be kept, but no voice
    noise: Signal
    troubles: tuple[str, ...]
    truth: dict[str, Any]


def draw_call(
    seed: int,
    material: Material | None = None,
    *,
    seconds: float = 16,
    rate: int = 16_000,
    far_channels: int = 1,
    harshness: float = 1,
    troubles: Mapping[str, float] | None = None,
    **settings: Any,
) -> Call:
    """The same arguments give the same call.

    `harshness` multiplies the chance of the worst troubles, and at 0 there are no troubles at all. `troubles` gives
    single ones a chance of their own. `settings` fixes any entry of the truth, such as `delay_ms`.
    """
    s = Studio(seed, rate, round(seconds * rate), material or Material(), settings)
    good = s.setting("good_device", s.chance(0.28) or not harshness)
    ranks = {"common": harshness > 0, "poor": not good, "harsh": harshness * (not good)}
    shares = {name: each.share * ranks[each.rank] for name, each in TROUBLES.items()} | dict(troubles or {})
    chosen = [name for name, share in shares.items() if s.at(f"has {name}").chance(share)]
    return _Mixer(s, chosen, harshness).call(far_channels)


class _Mixer:
    def __init__(self, s: Studio, chosen: list[str], harshness: float) -> None:
        self.s, self.chosen, self.harshness, self.good = s, chosen, harshness, s.truth["good_device"]
        self.met: dict[str, None] = {}

    def through(self, stage: str, sound: Signal, channel: int = 0) -> Signal:
        for name in self.chosen:
            if TROUBLES[name].stage == stage:
                sound, self.met[name] = TROUBLES[name].effect(self.s.at(f"{name} {channel}"), sound), None
        return sound

    def call(self, far_channels: int) -> Call:
        s = self.s
        spoken = [parties.far_end(s.at(f"far end {channel}")) for channel in range(far_channels)]
        far = [self.reference(sound, channel) for channel, sound in enumerate(spoken)]
        echo = self.echo(far)
        voice = parties.local_talker(
            s.at("local talker"), delayed(spoken[0], round(s.truth["delay_ms"] * s.rate / 1e3))
        )
        drawn_db = np.clip(s.at("levels").rng.normal(-5 if s.truth["talk"] == "words" else 0, 8), -18, 22)
        level = gain(s.setting("voice_db", round(float(drawn_db), 1)))
        if voice.any():
            voice = self.through("voice", voice * (level / active_rms(voice)))
        tones, noise = (self.through(stage, s.silence()) * min(level, 2) for stage in ("tones", "noise"))
        noise += self.background() * min(1, 3 * level)
        parts = self.through("microphone", np.stack([echo, voice, tones, noise]))
        mic = parts.sum(axis=0)
        loudest = 0.9 / (float(np.abs(mic).max()) + 1e-12)
        scale = s.setting(
            "_scale", min(loudest, gain(s.setting("mic_db", round(s.at("mic").between(-50, -15)))) / rms(mic))
        )
        parts *= scale
        samples = self.through("samples", np.stack([mic * scale, *far]))
        truth = {name: value for name, value in s.truth.items() if name[0] != "_"}
        reference = samples[1] if far_channels == 1 else samples[1:].T.copy()
        return Call(s.rate, reference, samples[0], parts[0], parts[1], parts[2], parts[3], tuple(self.met), truth)

    def reference(self, sound: Signal, channel: int) -> Signal:
        s = self.s.at("far level")
        if not sound.any():  # digital silence, or a faint hiss
            return steady(s) * gain(s.between(-100, -55)) * s.chance(0.6)
        db = s.setting("far_db", round(s.between(-65, -35) if s.chance(0.12) else s.between(-35, -14)))
        sound = self.through("far", sound.copy(), channel)
        return sound * (gain(db) / active_rms(sound))

    def echo(self, far: list[Signal]) -> Signal:
        """At a level of 0 dB while it sounds."""
        s = self.s.at("echo")
        late_ms = s.log_between(200, s.pick([1000, 1000, 2000])) if s.chance(0.25) else s.log_between(8, 200)
        delay_ms = s.setting("delay_ms", round(late_ms * s.chance(0.96), 1))
        path = s.setting("echo_path", s.choose(ECHO_PATHS))
        if path == "none" or s.truth["far_end"] == "none":
            return s.silence()
        usual_s = s.log_between(0.1, 0.55 if self.good else 0.9)
        decay_s = s.between(0.8, 2) if s.chance(0.06 * self.harshness) else usual_s
        s.setting("reverberation_s", 0.008 if path == "line" else round(decay_s, 2))
        s.setting("direct_db", round(s.between(-3, 18) if self.good else s.between(-10, 15), 1))
        echo = np.sum([self.in_room(sound, channel) for channel, sound in enumerate(far)], axis=0)
        echo *= s.setting("_echo_gain", 1 / active_rms(echo))
        return self.through("echo", delayed(echo, round(delay_ms * s.rate / 1000) - s.rate // 1000))

    def in_room(self, far: Signal, channel: int) -> Signal:
        played = self.through("loudspeaker", far, channel)
        s = self.s.at(f"room {channel}")
        path = rooms.response(
            s, s.truth["reverberation_s"], s.truth["direct_db"], 0.35 * (s.truth["echo_path"] == "room")
        )
        if s.material.loudspeakers and not self.good and s.chance(0.4):
            cone = rooms.from_recordings(s, s.material.loudspeakers, s.log_between(0.8, 1.4))[: s.rate // 16]
        else:
            poor = {"tilt_db": s.between(-2, 5 if s.chance(0.85) else 10), "low_hz": s.log_between(80, 900)}
            shape = {"low_hz": s.log_between(2, 200)} if self.good else poor
            cone = s.causal(ripple_db=s.between(0, 4 if self.good else 8), high_hz=s.log_between(5000, 30_000), **shape)
        played = convolve(played, cone * s.pick([-1, 1]))
        return self.through("room", np.stack([played, convolve(played, path)]), channel)[1]

    def background(self) -> Signal:
        s = self.s.at("background")
        if s.truth["echo_path"] == "none" and s.truth["talk"] != "none" and s.chance(0.15):
            s.setting("noise_db", -150)  # a headset that gates to digital silence
        db = s.between(-65, -28) if self.good else s.between(-4, 8) if s.chance(0.03) else s.between(-50, -4)
        return steady(s) * gain(s.setting("noise_db", round(db)))
