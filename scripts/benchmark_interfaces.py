"""Every interface on one recorded pair, beside AEC3 in the same run. On Linux.

The ratio is of CPU time, all threads included. A command's time includes starting Python and reading and writing its
files, which AEC3's does not. Compiling is not counted, except by the row that names it.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import challenge
import numpy as np
import peers

import aec

RECORDINGS = Path(__file__).parents[1] / "recordings"
OPTIONS = (
    {},
    {"suppress": False},
    {"denoise": True},
    {"agc": True},
    {"algorithm": "nlms"},
    {"tail_ms": 1000},
    {"far_channels": 2},
    {"domain": "time"},
)
EXCERPT_S = 10  # for what runs in real time, or not much faster
WARM_UP_S = 2


class Cost(NamedTuple):
    audio_s: float
    cpu_s: float
    wall_s: float


class Pair(NamedTuple):
    far: np.ndarray
    mic: np.ndarray
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.mic) / self.rate

    def first(self, seconds: int) -> "Pair":
        return Pair(self.far[: seconds * self.rate], self.mic[: seconds * self.rate], self.rate)


def in_process(work: Callable[[Pair], object], pair: Pair) -> Cost:
    work(pair.first(WARM_UP_S))
    cpu_s, wall_s = time.process_time(), time.perf_counter()
    work(pair)
    return Cost(pair.seconds, time.process_time() - cpu_s, time.perf_counter() - wall_s)


def as_command(line: str, folder: Path, audio_s: float, **settings: str) -> Cost:
    started = time.perf_counter()
    command = [sys.executable, "-m", *line.split()]
    child = subprocess.Popen(command, cwd=folder, env=os.environ | settings, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"{line} failed")
    return Cost(audio_s, used.ru_utime + used.ru_stime, time.perf_counter() - started)


def in_blocks(step: peers.Step, pair: Pair, far_channels: int = 1) -> None:
    size = pair.rate // peers.BLOCKS_PER_S
    far = pair.far if far_channels == 1 else np.column_stack([pair.far] * far_channels)
    for start in range(0, len(pair.mic) - size + 1, size):
        step(pair.mic[start : start + size], far[start : start + size])


def through_canceller(options: dict, pair: Pair) -> None:
    in_blocks(peers.start_aec(pair.rate, **options), pair, options.get("far_channels", 1))


def through_line(pair: Pair) -> None:
    line = aec.Line(pair.rate)
    in_blocks(lambda mic, far: (line.send(far), line.receive(mic)), pair)


def through_conversation(pair: Pair) -> None:
    """The time includes that of the simulated sound card and its room."""
    with aec.live.Conversation(aec.live.SimulatedCard(rate=pair.rate), sample_rate=pair.rate) as audio:
        audio.play(pair.far)
        while audio.queued_s:
            audio.read()


def write_video(path: Path, pair: Pair) -> None:
    """As a screen recorder saves it: 30 small pictures a second, and an AAC track each for far and mic."""
    with av.open(str(path), "w") as container:
        pictures = container.add_stream("mpeg4", 30, width=64, height=64)
        tracks = [container.add_stream("aac", pair.rate, layout="mono", options={"aac_coder": "fast"}) for _ in "12"]
        for start in range(0, len(pair.mic), pair.rate):
            for number in range(30):
                picture = av.VideoFrame(64, 64, "yuv420p")
                picture.pts = 30 * start // pair.rate + number
                container.mux(pictures.encode(picture))
            for track, signal in zip(tracks, (pair.far, pair.mic), strict=True):
                frame = av.AudioFrame.from_ndarray(signal[None, start : start + pair.rate], "flt", "mono")
                frame.rate, frame.pts = pair.rate, start
                container.mux(track.encode(frame))
        for stream in (pictures, *tracks):
            container.mux(stream.encode(None))


def interfaces(pair: Pair, folder: Path) -> Iterator[tuple[str, Callable[[], Cost]]]:
    """`folder` holds the pair as far.wav and mic.wav."""
    both, out = "--far far.wav --mic mic.wav", "-o out.wav --force"
    tracks = "--far in.mkv --far-track 1 --mic in.mkv --mic-track 2"
    command = partial(as_command, folder=folder, audio_s=pair.seconds)

    def from_video(name: str) -> Cost:
        if not (folder / "in.mkv").exists():
            write_video(folder / "in.mkv", pair)
        return command(f"aec cancel {tracks} -o {name} --force")

    yield "`aec cancel`, compiling", partial(command, f"aec cancel {both} {out}", NUMBA_CACHE_DIR=str(folder))
    yield "`aec cancel`", partial(command, f"aec cancel {both} {out}")
    yield "`aec cancel --causal`", partial(command, f"aec cancel {both} {out} --causal")
    yield "`aec cancel`, video to WAV", partial(from_video, "out.wav")
    yield "`aec cancel`, video to video", partial(from_video, "out.mkv")
    yield "`aec erle`", partial(command, f"aec erle {both} --out mic.wav")
    yield "`aec latency`", partial(command, f"aec latency {both}")
    yield "`aec compare`, four runs", partial(command, f"aec compare {both}")
    yield "`aec simulate`", partial(command, f"aec simulate -o made --rate {pair.rate} --duration {pair.seconds}")

    for options in OPTIONS:
        name = ", ".join(f"{key}={value!r}" for key, value in options.items())
        heard = pair.first(EXCERPT_S) if options.get("domain") == "time" else pair
        yield f"`EchoCanceller({name})`", partial(in_process, partial(through_canceller, options), heard)
    yield "`Line`", partial(in_process, through_line, pair)
    yield "`Conversation`", partial(in_process, through_conversation, pair.first(EXCERPT_S))
    whole: dict[str, Callable[[Pair], object]] = {
        "aec.cancel": lambda p: aec.cancel(far=p.far, mic=p.mic, sample_rate=p.rate),
        "measure_delay": lambda p: aec.measure.measure_delay(far=p.far, mic=p.mic, sample_rate=p.rate),
        "measure_erle": lambda p: aec.measure.measure_erle(far=p.far, mic=p.mic, out=p.mic, sample_rate=p.rate),
    }
    yield from ((f"`{name}`", partial(in_process, work, pair)) for name, work in whole.items())


def row(cost: Cost, reference: Cost) -> dict[str, str]:
    return {
        "Times AEC3's speed": f"{reference.cpu_s / reference.audio_s * cost.audio_s / cost.cpu_s:.2f}",
        "CPU, s": f"{cost.cpu_s:.2f}",
        "Wall, s": f"{cost.wall_s:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--far", type=Path, default=RECORDINGS / "far.wav")
    parser.add_argument("--mic", type=Path, default=RECORDINGS / "mic.wav")
    parser.add_argument("--skip", default="^$", metavar="REGEX", help="leave out the rows whose names hold this")
    given = parser.parse_args()
    rate = aec.files.open_audio(given.mic).rate
    mic = challenge.read_mono(given.mic, rate)
    pair = Pair(challenge.fitted(challenge.read_mono(given.far, rate), len(mic)), mic, rate)
    aec.EchoCanceller()
    reference = in_process(lambda p: in_blocks(peers.start_pywebrtc(p.rate), p), pair)
    print(f"AEC3 took {reference.cpu_s:.2f} s for {pair.seconds:.0f} s at {rate} Hz.")
    with tempfile.TemporaryDirectory() as name:
        for role, path in ("far", given.far), ("mic", given.mic):
            Path(name, f"{role}.wav").symlink_to(path.resolve())  # a file's first bytes tell its format
        chosen = ((label, cost) for label, cost in interfaces(pair, Path(name)) if not re.search(given.skip, label))
        peers.print_table("Interface", ((label, row(cost(), reference)) for label, cost in chosen))


if __name__ == "__main__":
    main()
