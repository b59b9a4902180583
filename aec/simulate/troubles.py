"""What goes wrong in a call. A trouble is a function from a sound to that sound, at one stage of its way.

One function may serve as several troubles, with other parameters. Within a stage they act in the order of this file.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy
import soxr

from aec.simulate import dynamics, music, noises, rooms, voices
from aec.simulate.dsp import (
    Signal,
    active_rms,
    at_level,
    convolve,
    delayed,
    from_frames,
    gain,
    in_rows,
    mu_law,
    rms,
    to_frames,
)
from aec.simulate.studio import Range, Studio

Effect = Callable[..., Signal]
Rank = Literal["common", "poor", "harsh"]  # a good device has only the first; harshness multiplies the last

STAGES = (
    "far",  # before the reference is taken
    "conversation",  # two rows: that sound, and the local voice at the same level
    "loudspeaker",  # between the reference and the air
    "room",  # two rows: what is played, and its echo
    "echo",  # at 0 dB while it sounds, on its way through buffers and drivers
    "voice",  # the local talker
    "tones",  # this and the next have the voice's level as their 0 dB
    "noise",
    "microphone",  # a row for each part, and all share what is done to their sum
    "samples",  # a row for the microphone, then one for each far channel
)
ECHO, VOICE, TONES, NOISE = range(4)  # the rows of the sound at the microphone


class Trouble(NamedTuple):
    stage: str
    share: float  # of the calls that can have it
    rank: Rank
    effect: Effect


TROUBLES: dict[str, Trouble] = {}


def trouble(
    stage: str, share: float, rank: Rank = "common", name: str = "", **given: Any
) -> Callable[[Effect], Effect]:
    """Make a function a trouble, under its own name or `name`. It is called with the `given` parameters."""

    def register(effect: Effect) -> Effect:
        TROUBLES[name or effect.__name__] = Trouble(stage, share, rank, partial(effect, **given))
        return effect

    return register


def _beside(sound: Signal, other: Signal, db: float) -> Signal:
    return sound + at_level(other, db) * rms(sound)


def _spell(s: Studio, name: str, shortest_s: float, longest_s: float) -> slice:
    start = s.moment(f"{name}_s")
    s.setting(f"{name}_ends_s", round(s.truth[f"{name}_s"] + s.log_between(shortest_s, longest_s), 2))
    return slice(start, s.moment(f"{name}_ends_s"))


# Other sounds than speech


@trouble("voice", 0.06)
def whisper(s: Studio, voice: Signal) -> Signal:
    start = s.moment("whisper_s") if s.chance(0.3) else 0
    voice[start:] = voices.whispered(s, voice)[start:] * gain(s.between(-18, -4))
    return voice


@trouble("voice", 0.05, name="held_notes", sound=voices.song, db=(-4, 8))
@trouble("voice", 0.04, name="scream", sound=voices.scream, db=(0, 14))
@trouble("voice", 0.05, name="laugh", sound=voices.laugh, db=(-3, 8))
def utterances(s: Studio, voice: Signal, sound: Effect, db: Range) -> Signal:
    level = active_rms(voice)
    for start in s.rng.integers(s.length * 7 // 8, size=s.count(1, 3)):
        uttered = sound(s)[: s.length - start]
        voice[start : start + len(uttered)] = uttered * level * gain(s.between(*db))
    return voice


@trouble("far", 0.2, name="far_rumble", sound=lambda s: s.wander(s.log_between(0.3, 80)), db=(-40, -6))
@trouble("far", 0.1, name="far_clicks", sound=noises.clatter, db=(-25, -5))
@trouble("far", 0.55, sound=noises.steady, db=(-60, -12))
def far_noise(s: Studio, far: Signal, sound: Effect, db: Range) -> Signal:
    return _beside(far, sound(s), s.between(*db))


@trouble("tones", 0.05)
def keypad(s: Studio, tones: Signal) -> Signal:
    return tones + music.keypad(s) * gain(s.between(-12, 6))


@trouble("noise", 0.22)
def room_noise(s: Studio, noise: Signal) -> Signal:
    sound = noises.any_noise(s)
    while s.chance(0.25):
        sound += noises.any_noise(s) * gain(s.between(-20, 0))
    return noise + sound * gain(s.between(-40, -4))


@trouble("noise", 0.2)
def noise_starts(s: Studio, noise: Signal) -> Signal:
    """A fan, a machine, traffic or an animal sets in, at once or slowly. It may stop again."""
    spell, rise = _spell(s, "noise", 3, 60), s.samples(0.005, 2)
    sound = noises.any_noise(s)[spell] * gain(s.between(-28, 0))
    noise[spell] += sound * np.minimum(1, np.arange(len(sound), dtype=np.float32) / rise)
    return noise


@trouble("noise", 0.02)
def noise_surges(s: Studio, noise: Signal) -> Signal:
    """The noise so far, or else one of its own, swells and fades at the pace of syllables, as wheels or a brush do."""
    noise = noise if noise.any() else noises.any_noise(s) * gain(s.between(-28, -4))
    bass = s.equalise(noise, high_hz=s.log_between(300, 4000))
    hz, depth = s.log_between(1.5, 12), s.between(0.3, 1.1)
    shared = s.wander(hz)
    low, high = (np.exp(depth * (shared + s.wander(hz) / 2 - 1)) for _ in range(2))
    return low * bass + high * (noise - bass)


# Rooms


def _elsewhere(s: Studio, played: Signal) -> Signal:
    """The echo at another place in the room."""
    path = rooms.synthetic(s, s.truth["reverberation_s"], s.truth["direct_db"])
    return convolve(played, delayed(path, s.count(0, s.rate // 500)))


@trouble("room", 0.09, "harsh", name="restless_path", depth=(0.7, 5), hz=(3, 25))  # no filter can follow it
@trouble("room", 0.7, "poor", depth=(0.02, 0.8), hz=(0.2, 4))
def movement(s: Studio, sound: Signal, depth: Range, hz: Range) -> Signal:
    size, pace_hz = 1.2 * s.log_between(*depth), s.log_between(*hz)
    spells = np.clip(2 * s.wander(0.4), 0, 1) if s.chance(0.4) else 1
    for other in [_elsewhere(s, sound[0]) for _ in range(s.count(1, 2))]:
        sound[1] += at_level(other) * s.wander(pace_hz) * (size * rms(sound[1]) * spells)
    return sound


@trouble("room", 0.14)
def path_change(s: Studio, sound: Signal) -> Signal:
    """The laptop is put somewhere else."""
    after = slice(s.moment("path_change_s"), None)
    sound[1, after] = _elsewhere(s, sound[0])[after] * s.log_between(0.5, 2)
    return sound


@trouble("room", 0.04)
def second_loudspeaker(s: Studio, sound: Signal) -> Signal:
    sound[1] += delayed(_elsewhere(s, sound[0]), s.samples(0.06, 0.6)) * gain(s.between(-14, 4))
    return sound


@trouble("voice", 0.45)
def distant_talker(s: Studio, voice: Signal) -> Signal:
    return convolve(voice, rooms.response(s, s.log_between(0.15, 0.7), s.between(-3, 15)))


@trouble("conversation", 0.03)
def voice_returns(s: Studio, both: Signal) -> Signal:
    """The far end has no canceller of its own, and sends the local voice back."""
    back = convolve(both[1], rooms.response(s, s.log_between(0.1, 0.6), s.between(-3, 15)))
    both[0] += delayed(back, s.samples(0.003, 0.8)) * gain(s.between(-30, 3))
    return both


# Clocks and buffers


@trouble("echo", 0.33)
def drift(s: Studio, echo: Signal) -> Signal:
    """The loudspeaker and the microphone have a clock each."""
    ppm = s.setting("drift_ppm", round(s.log_between(5, 500)) * s.pick([-1, 1]))
    whole, fraction = divmod(s.start * ppm / 1e6, 1)  # what earlier stretches have drifted
    if fraction:
        echo = convolve(echo, np.sinc(np.arange(-32, 33) - fraction) * np.hanning(65), ahead=32)
    return delayed(soxr.resample(echo, s.rate, s.rate * (1 + ppm / 1e6), "MQ"), int(whole), s.length)


@trouble("echo", 0.12)
def delay_jump(s: Studio, echo: Signal) -> Signal:
    drawn_ms = round(max(s.log_between(1, 300) * s.pick([-1, 1]), -s.truth["delay_ms"]), 1)
    jump, after = round(s.setting("jump_ms", drawn_ms) * s.rate / 1000), slice(s.moment("jump_s"), None)
    echo[after] = delayed(echo, jump)[after]
    return echo


@trouble("echo", 0.06, "harsh")
def playback_stalls(s: Studio, echo: Signal) -> Signal:
    """Each stall leaves a gap and adds to the delay, unless the driver drops a buffer to catch up."""
    for start in s.rng.integers(s.length, size=s.count(2, 10)):
        late = s.samples(0.001, 0.08)
        echo[start:] = delayed(echo[start:], late)
        if s.chance(0.5) and (later := start + s.samples(0.3, 4)) < s.length:
            echo[later:] = delayed(echo[later:], -late)
    return echo


@trouble("echo", 0.02)
def packet_slips(s: Studio, echo: Signal) -> Signal:
    """A jitter buffer gains or loses whole packets, mostly while it is quiet."""
    size, steady = s.rate // 50, echo.copy()
    levels = np.abs(in_rows(echo, size)).max(axis=1)
    pauses = np.flatnonzero(levels <= np.percentile(levels, 15)).tolist()
    earliest, slip = -int(s.truth["delay_ms"] // 20), 0
    for packet in sorted(s.pick(pauses) if s.chance(0.6) else s.count(0, len(levels)) for _ in range(s.count(2, 8))):
        slip = max(earliest, slip + round(s.log_between(0.6, 8)) * s.pick([-1, 1]))
        echo[packet * size :] = delayed(steady, slip * size)[packet * size :]
    return echo


@trouble("echo", 0.01)
def unseen_losses(s: Studio, echo: Signal) -> Signal:
    """Packets of the microphone are lost or come twice, and no stamp says so."""
    size = s.rate // 50
    lots = s.rng.random(s.length // size + 1) / s.log_between(0.01, 0.08)
    slips = np.cumsum((lots < s.pick([0, 0.5])) * 2 - (lots < 1)).clip(-(s.truth["delay_ms"] // 20))
    return echo.take(np.arange(s.length) - np.repeat(slips.astype(int), size)[: s.length] * size, mode="clip")


@trouble("echo", 0.07)
def loudspeaker_muted(s: Studio, echo: Signal) -> Signal:
    echo[_spell(s, "loudspeaker_muted", 1, 20) if s.chance(0.5) else slice(s.moment("unmuted_s"))] = 0
    return echo


# Processing in frequency


@trouble("loudspeaker", 0.15, "poor")
def bass_enhancer(s: Studio, played: Signal) -> Signal:
    """The bass that a small cone cannot play is replaced by its harmonics."""
    hz = s.log_between(120, 350)
    bass = convolve(played, s.causal(high_hz=hz))
    drive = at_level(bass, s.between(0, 12))
    harmonics = np.tanh(drive) * s.between(0, 2) + np.abs(drive) * s.between(0.1, 1)
    rest = convolve(played, s.causal(low_hz=hz))
    return _beside(rest, convolve(harmonics, s.causal(low_hz=hz, high_hz=hz * s.between(3, 7))), s.between(-18, 0))


@trouble("loudspeaker", 0.06, "poor")
def wireless_codec(s: Studio, played: Signal) -> Signal:
    """Coding noise under each band's level."""
    frames = to_frames(played, s.rate)
    return from_frames(frames * (1 + s.white(frames.size).reshape(frames.shape) * s.log_between(0.02, 0.3)), s.length)


@trouble("echo", 0.2, "harsh")
def half_cancelled(s: Studio, echo: Signal) -> Signal:
    """A driver's own echo control leaves patches that come and go in time and frequency."""
    frames, smoothed = to_frames(echo, s.rate), scipy.ndimage.uniform_filter1d
    patches = smoothed(s.rng.standard_normal((len(frames), s.count(1, 23))), int(s.log_between(3, 150)), axis=0)
    gains = scipy.special.expit((patches / patches.std() + s.between(-1, 1.5)) * s.log_between(1, 8))
    columns = (np.linspace(0, 0.999, frames.shape[1]) ** 0.6 * patches.shape[1]).astype(int)
    return from_frames(frames * smoothed(gains.astype(np.float32)[:, columns], 5, axis=1), s.length)


@trouble("far", 0.15)
def far_noise_reduction(s: Studio, far: Signal) -> Signal:
    frames = to_frames(far, s.rate)
    return from_frames(frames * dynamics.noise_reduction(s, frames)[0], s.length)


@trouble("microphone", 0.1, "harsh")
def opens_to_voices(s: Studio, parts: Signal) -> Signal:
    """A driver whose gate closes on echo and noise, but not on a voice."""
    parts[[ECHO, NOISE]] = noise_reduction(s, parts[[ECHO, NOISE]])
    return parts


@trouble("microphone", 0.2, "poor")
def noise_reduction(s: Studio, parts: Signal) -> Signal:
    """Noise that only the echo lets through counts as echo."""
    rows = [ECHO, *(1 + np.flatnonzero(parts[1:].any(axis=1)))]
    frames = to_frames(parts[rows], s.rate)
    whole, local = frames.sum(axis=0), frames[1:].sum(axis=0)
    with_echo, without = dynamics.noise_reduction(s, whole, local)
    frames *= without
    frames[ECHO] = whole * with_echo - local * without
    parts[rows] = from_frames(frames, s.length)
    return parts


@trouble("far", 0.3, name="far_narrow_band", low_hz=(30, 300), high_hz=(3400, 9000))
@trouble("voice", 0.4, name="thin_voice", low_hz=(60, 400), high_hz=(4000, 24_000))
def narrow_band(s: Studio, sound: Signal, low_hz: Range, high_hz: Range) -> Signal:
    return s.equalise(sound, low_hz=s.log_between(*low_hz), high_hz=s.log_between(*high_hz))


@trouble("microphone", 0.08)
def telephone_band(s: Studio, parts: Signal) -> Signal:
    return convolve(parts, s.causal(low_hz=s.between(150, 350), high_hz=s.between(3300, 3800)))


# Gains


@trouble("microphone", 0.12, "poor", name="mic_compressor")
@trouble("loudspeaker", 0.35, "poor")
@trouble("far", 0.2, name="far_compressor")
def compressor(s: Studio, sound: Signal) -> Signal:
    """From a limiter on the peaks to a compressor that flattens everything."""
    over = dynamics.envelope(s, sound, (0.0003, 0.02), (0.03, 1.5)) / s.log_between(0.3, 5)
    return sound * dynamics.for_each_sample(s, np.maximum(1, over) ** -s.between(0.3, 1))


@trouble("microphone", 0.15)
def mic_gain_control(s: Studio, parts: Signal) -> Signal:
    """Turns quiet stretches up, by as much as 6 to 26 dB, and loud ones down."""
    level = dynamics.envelope(s, parts, (0.003, 0.3), (0.15, 3)) / 2
    return parts * dynamics.for_each_sample(s, np.maximum(level, s.log_between(0.05, 0.5)) ** -s.between(0.6, 1))


@trouble("loudspeaker", 0.1, "poor")
def multiband_compressor(s: Studio, played: Signal) -> Signal:
    bass = s.equalise(played, high_hz=s.log_between(200, 2500))
    return compressor(s, bass) + compressor(s, played - bass)


@trouble("microphone", 0.04, name="mic_gain_step", moment="mic_gain_step_s", db=(-15, 15))
@trouble("voice", 0.08, name="talker_turns_away", moment="turns_away_s", db=(-20, -3))
@trouble("echo", 0.08, name="volume_step", moment="volume_step_s", db=(-16, 16))
def gain_step(s: Studio, sound: Signal, moment: str, db: Range) -> Signal:
    sound[..., s.moment(moment) :] *= gain(s.between(*db))
    return sound


@trouble("microphone", 0.03, "poor")
def ducking(s: Studio, parts: Signal) -> Signal:
    """A half-duplex device turns its microphone down while its loudspeaker plays."""
    playing = np.minimum(1, dynamics.envelope(s, parts[ECHO], (0.005, 0.1), (0.05, 0.4)))
    return parts * dynamics.for_each_sample(s, s.log_between(0.1, 0.5) ** playing)


@trouble("microphone", 0.1, name="mic_gate", attack_s=(0.001, 0.02))
@trouble("loudspeaker", 0.04, "poor", name="amplifier_sleeps", attack_s=(0.03, 0.5))
def gate(s: Studio, sound: Signal, attack_s: Range) -> Signal:
    """Closes on quiet stretches, in part or to digital silence, and takes a moment to open."""
    level = dynamics.envelope(s, sound, attack_s, (0.02, 0.3)) / s.log_between(0.08, 1)
    gains = np.minimum(1, level) ** s.between(1.5, 6)
    gains = gains * (gains > 0.01) if s.chance(0.4) else np.maximum(gains, s.log_between(0.003, 0.2))
    return sound * dynamics.for_each_sample(s, gains)


# Distortion


@trouble("loudspeaker", 0.5)
def distortion(s: Studio, played: Signal) -> Signal:
    """An overdriven amplifier or a small cone: soft or hard clipping, lopsidedness, or a rattle on the bass."""
    knee = s.setting("_knee", rms(played) * gain(s.setting("headroom_db", round(s.between(1.5, 20), 1))))
    x, kind = played / knee, s.kind("distortion")
    if kind == "hard":
        return knee * np.clip(x, -s.between(0.7, 1.5), 1)
    if kind in ("soft", "lopsided"):
        return knee * np.tanh(x if kind == "soft" else x + s.between(-0.4, 0.4) * x * np.tanh(x))
    excursion = s.equalise(x, high_hz=s.log_between(300, 1200))
    if kind == "cone":
        return played / (1 + np.square(excursion + s.between(0, 0.5)))
    rattle = s.equalise(np.maximum(0, np.abs(excursion) - 0.2) * s.white(), ripple_db=8)
    return _beside(played, rattle, s.between(-34, -10))


@trouble("microphone", 0.12, "poor")
def mic_clips(s: Studio, parts: Signal) -> Signal:
    mic = parts.sum(axis=0)
    return parts * np.minimum(1, rms(mic) * s.log_between(2, 8) / (np.abs(mic) + 1e-12))


@trouble("microphone", 0.05)
def eight_bits(s: Studio, parts: Signal) -> Signal:
    """A telephone's mu-law. Its error follows the sound, and is shared among the parts by their size."""
    mic, sizes = parts.sum(axis=0), np.abs(parts)
    scale = s.log_between(0.1, 1) / (float(np.abs(mic).max()) + 1e-9)
    return parts + sizes * ((mu_law(mic * scale) / scale - mic) / (sizes.sum(axis=0) + 1e-12))


# Missing and wrong samples


@trouble("microphone", 0.1)
def mic_muted(s: Studio, parts: Signal) -> Signal:
    """To zeros, or to the hiss of the converter."""
    spell, hiss = _spell(s, "muted", 0.3, 8), s.chance(0.4) * rms(parts[NOISE]) * s.log_between(0.02, 0.7)
    parts[:, spell] = 0
    parts[NOISE, spell] = (hiss * s.white())[spell]
    return parts


@trouble("microphone", 0.15, "poor")
def mic_wakes_late(s: Studio, parts: Signal) -> Signal:
    parts[:, : max(0, s.samples(0.02, 1) - s.start)] = 0
    return parts


@trouble("microphone", 0.04, shares=(0.005, 0.06))
@trouble("echo", 0.02, "poor", name="playback_dropouts", shares=(0.005, 0.08))
def lost_packets(s: Studio, sound: Signal, shares: Range) -> Signal:
    share, size = s.log_between(*shares), s.rate // s.pick([25, 50, 100])
    return sound * np.repeat(s.rng.random(s.length // size + 1) > share, size)[: s.length]


@trouble("microphone", 0.03, "poor")
def dc_offset(s: Studio, parts: Signal) -> Signal:
    parts[NOISE] += s.between(-0.5, 0.5)
    return parts


@trouble("samples", 0.03)
def glitch(s: Studio, samples: Signal) -> Signal:
    """A burst at or far past full scale, in either signal or in both. It belongs to none of the parts."""
    burst = s.white(s.samples(0.01, 0.3)) * s.log_between(0.3, 1000)
    if start := s.moment("glitch_s"):
        samples[s.pick([slice(1), slice(1, 2), slice(2)])] += delayed(burst, start, s.length)
    return samples
