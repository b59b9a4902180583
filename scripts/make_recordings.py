"""Make the synthetic pair in recordings/: two Piper voices on a call in a simulated room.

Needs the `voices` extra, and downloads the two voices from Hugging Face on its first run.
"""

from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy import signal

from aec.simulate.dsp import convolve, gain
from aec.simulate.rooms import plain_room

FOLDER = Path(__file__).parents[1] / "recordings"
SEED = 1
RATE = 16_000
DURATION_S = 22
ECHO_DELAY_S = 0.045  # a sound card's round trip, and the air
REVERBERATION_S = 0.25  # time to decay by 60 dB: a furnished room
FAR_DBFS, ECHO_DBFS, NEAR_DBFS, NOISE_DBFS = -22, -26, -27, -72

FAR_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
FAR_LINES = {  # by start time in seconds
    0.2: "Good morning, thanks for joining the call at such short notice.",
    4.3: "I wanted to go through the travel plans for next week's visit to the factory.",
    9.0: "The train leaves at a quarter past eight, and we should reach the coast just before lunch.",
    14.8: "Does that work for you, or is it too early?",
}
NEAR_VOICE = "en/en_US/john/medium/en_US-john-medium.onnx"
NEAR_LINES = {
    10.0: "Sorry to interrupt, but which station do we leave from?",
    18.3: "That works for me. I will book the tickets.",
}


def speak(voice_file: str, lines: dict[float, str]) -> np.ndarray:
    model, config = (hf_hub_download("rhasspy/piper-voices", voice_file + suffix) for suffix in ("", ".json"))
    voice = PiperVoice.load(model, config)
    track = np.zeros(DURATION_S * RATE)
    for start_s, text in lines.items():
        line = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
        line = soxr.resample(line, voice.config.sample_rate, RATE)
        start = round(start_s * RATE)
        track[start : start + len(line)] += line
    return track


def at_level(sound: np.ndarray, dbfs: float) -> np.ndarray:
    """Scale `sound` so that its RMS level, pauses aside, is `dbfs`."""
    power = np.mean(sound.reshape(-1, RATE // 50) ** 2, axis=1)
    return sound * 10 ** (dbfs / 20) / np.sqrt(power[power > 1e-3 * power.max()].mean())


def main() -> None:
    onnxruntime.set_seed(SEED)
    rng = np.random.default_rng(SEED)
    far = at_level(speak(FAR_VOICE, FAR_LINES), FAR_DBFS)
    voice = speak(NEAR_VOICE, NEAR_LINES)

    small_speaker = signal.butter(2, [180, 7_000], "bandpass", fs=RATE, output="sos")
    room = partial(plain_room, RATE, rng, reverberation_s=REVERBERATION_S, direct=1, reflections=12)
    echo_path, voice_path = room(delay_s=ECHO_DELAY_S, diffuse=gain(-6)), room(delay_s=0, diffuse=gain(-12))
    echo = at_level(convolve(signal.sosfilt(small_speaker, far), echo_path), ECHO_DBFS)
    near = at_level(convolve(voice, voice_path), NEAR_DBFS)
    noise = at_level(signal.lfilter([1], [1, -0.8], rng.standard_normal(len(far))), NOISE_DBFS)

    for name, sound in {"far.wav": far, "mic.wav": echo + near + noise, "near.flac": near}.items():
        soundfile.write(FOLDER / name, sound, RATE, "PCM_16")


if __name__ == "__main__":
    main()
