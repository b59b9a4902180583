"""Noise removal beside other noise suppressors, each of which runs behind this checkout's echo canceller."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import challenge
import numpy as np
import peers
import pesq
import pywebrtc_audio
import soxr
from peers import mean
from pyrnnoise import rnnoise
from pystoi import stoi

from aec.simulate import PLAIN, Material, draw_call
from aec.simulate.dsp import active_rms, gain

RATE, SECONDS, START_S = 16_000, 12, 4
VOICE_DB, SNRS_DB, MOST_REMOVED_DB = -30, (0, 10), 30
RNNOISE_RATE, RNNOISE_LATENCY = 48_000, 960


def behind_aec(suppress: Callable[[np.ndarray], np.ndarray], mic: np.ndarray, far: np.ndarray, rate: int) -> np.ndarray:
    return suppress(peers.cancel("aec", mic, far, rate))


def start_webrtc(rate: int) -> peers.Step:
    return pywebrtc_audio.AudioProcessor(sample_rate=rate, echo_cancellation=False, noise_suppression=True).process


def webrtc(sound: np.ndarray) -> np.ndarray:
    return peers.in_step(peers.System(start_webrtc, np.float32), sound, 0 * sound, RATE)


def rnnoised(sound: np.ndarray) -> np.ndarray:
    state, fast = rnnoise.create(), np.pad(soxr.resample(sound, RATE, RNNOISE_RATE), (0, RNNOISE_LATENCY))
    blocks = (fast.clip(-1, 1) * 32767).astype(np.int16).reshape(-1, RNNOISE_RATE // 100)
    out = np.concatenate([rnnoise.process_mono_frame(state, block)[0] for block in blocks])[RNNOISE_LATENCY:]
    return soxr.resample(out / np.float32(32767), RNNOISE_RATE, RATE)


SYSTEMS = {name: partial(peers.cancel, name) for name in ("aec, denoise=True", "SpeexDSP")}
SYSTEMS |= {"aec, then WebRTC's": partial(behind_aec, webrtc), "aec, then RNNoise": partial(behind_aec, rnnoised)}


def scenes(material: Material) -> list[tuple[np.ndarray, ...]]:
    """The far end, its echo, a voice that is as loud from the fourth second on, and each noise at each level."""
    made = []
    for noise in material.noise:
        own = Material(speech=material.speech, rooms=material.rooms, noise=[noise])
        for snr_db in SNRS_DB:
            options = PLAIN | {"far_end": "monologue", "double_talk": 1, "noise_db": -snr_db, "as_recorded": True}
            call = draw_call(len(made), own, seconds=SECONDS, rate=RATE, **options)
            voice = call.voice * np.clip(50 * (np.arange(len(call.voice), dtype=np.float32) / RATE - START_S), 0, 1)
            scale = gain(VOICE_DB) / active_rms(call.voice)
            made.append((call.far, scale * call.echo, scale * voice, scale * call.noise))
    return made


def score(cancel: challenge.Cancel, made: list[tuple[np.ndarray, ...]]) -> dict[str, str]:
    found, talk, before = defaultdict(list), slice(START_S * RATE, None), slice(START_S * RATE // 2, START_S * RATE)
    for far, echo, voice, noise in made:
        out, under_echo = cancel(voice + noise, 0 * far, RATE), cancel(voice + noise + echo, far, RATE)
        found["PESQ"].append(pesq.pesq(RATE, voice[talk], out[talk], "wb"))
        found["ESTOI"].append(stoi(voice[talk], out[talk], RATE, extended=True))
        removed_db = 20 * np.log10((noise[before].std() + 1e-9) / (out[before].std() + 1e-9))
        found["Noise removed, dB"].append(min(MOST_REMOVED_DB, removed_db))
        found["Voice level, dB"].append(challenge.voice_level_db(voice[talk], out[talk]))
        found["PESQ under echo"].append(pesq.pesq(RATE, voice[talk], under_echo[talk], "wb"))
        found["PESQ without noise"].append(pesq.pesq(RATE, voice[talk], cancel(voice, 0 * far, RATE)[talk], "wb"))
    return {column: mean(values, 1 if "dB" in column else 2) for column, values in found.items()}


def main() -> None:
    parser = peers.new_parser(__doc__, list(SYSTEMS), SYSTEMS)
    for kind in "speech", "noise", "rooms":
        parser.add_argument(
            f"--{kind}", type=Path, nargs="+", required=kind != "rooms", default=[], help="files or folders"
        )
    args = parser.parse_args()
    made = scenes(Material.read(speech=args.speech, noise=args.noise, rooms=args.rooms))
    peers.print_table("", ((name, score(SYSTEMS[name], made)) for name in args.only))


if __name__ == "__main__":
    main()
