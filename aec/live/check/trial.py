"""Plays a voice while the user is first quiet and then speaks, and keeps what the canceller makes of it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from typing import Literal

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from aec.canceller import EchoCanceller
from aec.convolution import convolved
from aec.live.devices.device import Device
from aec.live.probe import play_and_record

Step = Literal["quiet", "speak", "go on"]
Sound = NDArray[np.float32]

STARTS_S: dict[Step, float] = {"quiet": 0.0, "speak": 5.0, "go on": 11.0}  # the voice ends as the last step starts
LENGTH_S = 14.0
FRAME_S = 0.02


@dataclass(frozen=True, kw_only=True)
class Trial:
    """All signals are in step."""

    rate: int
    mic: Sound
    out: Sound
    echo: Sound  # as the path that was learned predicts it
    talking: NDArray[np.bool_]  # in each frame
    delay_ms: float | None
    xruns: int

    @property
    def heard_by_others(self) -> Sound:
        return self.out[round(STARTS_S["speak"] * self.rate) :]


def run_trial(device: Device, *, denoise: bool, agc: bool, prompt: Callable[[Step], None]) -> Trial:
    canceller, steps = EchoCanceller(device.rate, denoise=denoise, agc=agc), dict(STARTS_S)

    def follow(played_s: float) -> None:
        for step in [step for step, start_s in steps.items() if played_s >= start_s]:
            del steps[step]
            prompt(step)

    capture = play_and_record(voice(device.rate), device, progress=follow)
    return listen_to(canceller, mic=capture.mic, far=capture.far, xruns=capture.xruns)


def voice(rate: int) -> Sound:
    with (resources.files(__package__) / "voice.ogg").open("rb") as file:
        sound = soxr.resample(*soundfile.read(file, dtype="float32"), rate)[: round(STARTS_S["go on"] * rate)]
    return np.pad(sound, (0, round(LENGTH_S * rate) - len(sound)))


def listen_to(canceller: EchoCanceller, *, mic: Sound, far: Sound, xruns: int = 0) -> Trial:
    rate, late = canceller.settings.sample_rate, canceller.latency
    frame, outs, talking = round(FRAME_S * rate), [], []
    mic, far = (np.pad(signal, (0, max(0, round(LENGTH_S * rate) - len(signal)))) for signal in (mic, far))
    length = len(mic) // frame * frame
    for start in range(0, length, frame):
        outs.append(canceller.process(mic=mic[start : start + frame], far=far[start : start + frame]))
        talking.append(canceller.stats.near_talking)
        if start <= STARTS_S["speak"] * rate:
            path = canceller.echo_path()
    return Trial(
        rate=rate,
        mic=mic[:length],
        out=np.pad(np.concatenate(outs)[late:], (0, late)),
        echo=convolved(far, path)[:length].astype(np.float32),
        talking=np.array(talking),
        delay_ms=canceller.stats.delay_ms,
        xruns=xruns,
    )
