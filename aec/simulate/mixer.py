"""A sound's way from the far end through the loudspeaker and the room to the microphone's samples."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aec.simulate import noises, parties, rooms
from aec.simulate.dsp import Signal, active_rms, at_level, convolve, delayed, faded, gain, rms
from aec.simulate.options import LIMITS
from aec.simulate.studio import Studio
from aec.simulate.troubles import TROUBLES

_PEAK = 0.9
_DIES_AWAY_S = 4.5  # the longest delay and reverberation
_LOCAL_STAGES = "voice", "tones"  # whose troubles do something new in each stretch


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


@dataclass
class Mixer:
    studio: Studio
    troubles: list[str]
    harshness: float
    good_device: bool
    far_channels: int
    met: dict[str, None] = field(default_factory=dict)  # the troubles that had something to act on

    def mix(self, start: int, stop: int) -> Call:
        """The stretch of the call between these samples."""
        s = self.studio
        s.start, s.length = start, stop - start
        spoken = [self._paused(parties.far_end(s.at(f"far end {n}", anew=True))) for n in range(self.far_channels)]
        heard = delayed(spoken[0], round(self._delay_ms() * s.rate / 1000))
        voice = parties.local_talker(s.at("local talker", anew=True), heard)
        drawn_db = np.clip(s.at("voice level").rng.normal(-5 if s.truth["talk"] == "words" else 0, 8), -18, 22)
        level = gain(s.setting("voice_db", round(float(drawn_db), 1)))
        if voice.any():
            voice = faded(self._through("voice", voice * (level / active_rms(voice))), s.rate // 250)
        far = [self._paused(self._reference(sound, voice / level, channel)) for channel, sound in enumerate(spoken)]
        echo = self._echo(far)
        tones, noise = (self._through(stage, s.silence()) * min(level, 2) for stage in ("tones", "noise"))
        parts = self._through("microphone", np.stack([echo, voice, tones, noise + self._background(level)]))
        mic = parts.sum(axis=0)
        scale = s.setting("_scale", _scale(mic, rms(mic), s.setting("mic_db", round(s.at("mic").between(-50, -15)))))
        mic, *far = self._through("samples", np.stack([mic * scale, *far]))
        echo, voice, tones, noise = parts * scale
        unknown = ("reverberation_s", "direct_db") if s.truth.get("measured_room") else ()
        truth = {name: value for name, value in s.truth.items() if name[0] != "_" and name not in unknown}
        return Call(s.rate, np.stack(far, axis=1).squeeze(), mic, echo, voice, tones, noise, tuple(self.met), truth)

    def _through(self, stage: str, sound: Signal, channel: int = 0) -> Signal:
        for name in self.troubles:
            if TROUBLES[name].stage == stage:
                s = self.studio.at(f"{name} {channel}", anew=stage in _LOCAL_STAGES)
                sound, self.met[name] = TROUBLES[name].effect(s, sound), None
        return sound

    def _paused(self, far: Signal) -> Signal:
        """The far end is silent where two stretches meet, so that each holds all of its own echo."""
        s = self.studio
        if s.length == s.total:
            return far
        ppm = s.truth.get("drift_ppm", LIMITS["drift_ppm"][1]) * ("drift" in self.troubles)
        drifted = round(abs(ppm) / 1e6 * (s.start + s.length))
        first = (drifted + s.rate // 2) * (s.start > 0)
        last = s.length - (drifted + int(_DIES_AWAY_S * s.rate)) * (s.start + s.length < s.total)
        return delayed(faded(far[first:last], s.rate // 50), first, s.length)

    def _reference(self, sound: Signal, voice: Signal, channel: int) -> Signal:
        s = self.studio.at("far level")
        if not sound.any():  # digital silence, or a faint hiss
            return noises.steady(s) * gain(s.between(-100, -55)) * s.chance(0.6)
        db = s.setting("far_db", round(s.between(-65, -35) if s.chance(0.12) else s.between(-35, -14)))
        sound = self._through("far", sound.copy(), channel)
        if voice.any():
            sound = self._through("conversation", np.stack([sound, voice * active_rms(sound)]), channel)[0]
        return sound * _scale(sound, active_rms(sound), db)

    def _delay_ms(self) -> float:
        """Also starts the echo's chance, so a second call gives the same delay and `_echo` draws on from there."""
        s = self.studio.at("echo")
        late_ms = s.log_between(200, s.pick([1000, 1000, 2000])) if s.chance(0.25) else s.log_between(8, 200)
        return s.setting("delay_ms", round(late_ms * s.chance(0.96), 1))

    def _echo(self, far: list[Signal]) -> Signal:
        """At a level of 0 dB while it sounds."""
        s, delay_ms = self.studio, self._delay_ms()
        if (path := s.kind("echo_path")) == "none" or s.truth["far_end"] == "none":
            return s.silence()
        usual_s, hall_s = s.log_between(0.1, 0.55 if self.good_device else 0.9), s.between(0.8, 2)
        decay_s = hall_s if s.chance(0.06 * self.harshness) else usual_s
        s.setting("reverberation_s", 0.008 if path == "line" else round(decay_s, 2))
        s.setting("direct_db", round(s.between(-3, 18) if self.good_device else s.between(-10, 15), 1))
        echo = np.sum([self._in_room(sound, channel) for channel, sound in enumerate(far)], axis=0)
        echo *= s.setting("_echo_gain", 1 / active_rms(echo))
        return self._through("echo", delayed(echo, round(delay_ms * s.rate / 1000) - s.rate // 1000))

    def _in_room(self, far: Signal, channel: int) -> Signal:
        played = self._through("loudspeaker", far, channel)
        s = self.studio.at(f"room {channel}")
        measured = s.setting("measured_room", s.truth["echo_path"] == "room" and s.uses(s.material.rooms, 0.35))
        if measured and s.material.rooms:
            path = rooms.measured(s)
        else:
            path = rooms.synthetic(s, s.truth["reverberation_s"], s.truth["direct_db"])
        if s.uses(s.material.loudspeakers, 0.4 * (not self.good_device)):
            cone = rooms.from_recordings(s, s.material.loudspeakers, s.speed(0.8, 1.4), 0.06)
            played = convolve(played, cone, ahead=s.rate // 1000)
        elif not (measured and s.truth["as_recorded"]):
            poor = {"tilt_db": s.between(-2, 5 if s.chance(0.85) else 10), "low_hz": s.log_between(80, 900)}
            shape = {"low_hz": s.log_between(2, 200)} if self.good_device else poor
            shape |= {"ripple_db": s.between(0, 4 if self.good_device else 8), "high_hz": s.log_between(5000, 30_000)}
            played = convolve(played, s.causal(**shape) * s.pick([-1, 1]))
        return self._through("room", np.stack([played, convolve(played, path)]), channel)[1]

    def _background(self, voice_level: float) -> Signal:
        s = self.studio.at("background")
        db = s.between(-65, -28) if self.good_device else s.between(-4, 8) if s.chance(0.03) else s.between(-50, -4)
        if s.truth["echo_path"] == "none" and s.truth["talk"] != "none" and s.chance(0.15):
            db = -140  # a headset that gates to digital silence
        db = s.setting("noise_db", round(db + 20 * np.log10(min(1, 3 * voice_level))))
        return at_level(noises.recorded(s) if s.uses(s.material.noise, 0) else noises.steady(s), db)


def _scale(sound: Signal, level: float, db: float) -> float:
    """From `level` to `db`, or to less where the sound would not fit."""
    return min(gain(db) / level, _PEAK / (float(np.abs(sound).max()) + 1e-12))
