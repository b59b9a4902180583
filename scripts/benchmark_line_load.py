"""Whether one asyncio process on one core keeps up with many telephone calls, with `aec.Line` and with LiveKit's AEC3.

Each call is a task that replays real recordings at 8 kHz, and handles a 20 ms packet each way when it is due. The
calls' packets are spread evenly over the 20 ms. It needs Linux, the `bench` extra and an idle core.

Run it from the checkout: python -m scripts.benchmark_line_load FOLDER --calls 100 200
"""

import argparse
import asyncio
import itertools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soxr
from livekit import rtc

import aec
from aec import samples
from scripts import challenge

RATE, PACKET_S = 8000, 0.02
PACKET = round(RATE * PACKET_S)
WATCH_S = 0.005  # how often the event loop is asked for a turn, to see how long that takes
BEHIND_S = 0.1  # a process keeps up if its last packets are handled less late than this
GIVE_UP_S = 2.0  # a call that falls this far behind ends

Packets = list[tuple[bytes, bytes]]  # of the far end and the microphone
Step = Callable[[bytes, bytes], object]  # handles one of each


def start_line() -> Step:
    line = aec.Line(RATE)

    def step(far: bytes, mic: bytes) -> bytes:
        line.send(far)
        return line.receive(mic)

    return step


def start_livekit() -> Step:
    module = rtc.AudioProcessingModule(echo_cancellation=True)

    def step(far: bytes, mic: bytes) -> rtc.AudioFrame:
        played, heard = (rtc.AudioFrame(bytearray(pcm), RATE, 1, PACKET) for pcm in (far, mic))
        module.process_reverse_stream(played)  # each cuts a packet into its 10 ms blocks
        module.process_stream(heard)
        return heard

    return step


SYSTEMS = {"aec.Line": start_line, "LiveKit's AudioProcessingModule": start_livekit}


@dataclass
class Timings:
    """In seconds by the wall clock, as the other tasks of the loop feel them."""

    making: list[float] = field(default_factory=list)
    handling: list[float] = field(default_factory=list)
    stalls: list[float] = field(default_factory=list)
    behind: list[float] = field(default_factory=list)  # each call, at its end


def packets_of(call: challenge.Call) -> Packets:
    def cut(sound: np.ndarray) -> list[bytes]:
        pcm = samples.like(soxr.resample(sound, call.rate, RATE), np.zeros(0, np.int16))
        return [pcm[start : start + PACKET].tobytes() for start in range(0, len(pcm) - PACKET + 1, PACKET)]

    return list(zip(cut(call.far), cut(call.mic), strict=True))


async def serve(step: Step, packets: Packets, start: float, seconds: float, timings: Timings) -> None:
    for number, (far, mic) in zip(range(round(seconds / PACKET_S)), itertools.cycle(packets)):
        due = start + number * PACKET_S
        await asyncio.sleep(due - time.perf_counter())
        began = time.perf_counter()
        step(far, mic)
        timings.handling.append(time.perf_counter() - began)
        if began - due > GIVE_UP_S:
            break
    timings.behind.append(time.perf_counter() - due)


async def watch(timings: Timings) -> None:
    while True:
        due = time.perf_counter() + WATCH_S
        await asyncio.sleep(WATCH_S)
        timings.stalls.append(time.perf_counter() - due)


async def measure(start_call: Callable[[], Step], recordings: list[Packets], calls: int, seconds: float) -> str:
    start_call()(*recordings[0][0])  # the first loads the code
    timings, steps = Timings(), []
    for _ in range(calls):
        began = time.perf_counter()
        steps.append(start_call())
        timings.making.append(time.perf_counter() - began)

    began, cpu_began = time.perf_counter(), time.process_time()
    watching = asyncio.create_task(watch(timings))
    async with asyncio.TaskGroup() as tasks:
        for number, (step, packets) in enumerate(zip(steps, itertools.cycle(recordings))):
            tasks.create_task(serve(step, packets, began + PACKET_S * (1 + number / calls), seconds, timings))
    watching.cancel()
    share = (time.process_time() - cpu_began) / (time.perf_counter() - began)
    figures_s = max(timings.stalls), np.median(timings.making), np.percentile(timings.handling, 99.9)
    keeps_up = "yes" if max(timings.behind) < BEHIND_S else "no"
    return " | ".join([keeps_up, f"{share:.0%}", *(f"{1000 * figure_s:.2f} ms" for figure_s in figures_s)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="of pairs named as in the AEC Challenge")
    parser.add_argument("--calls", type=int, nargs="+", default=[100], help="at once (default: 100)")
    parser.add_argument("--seconds", type=float, default=20, help="for each row (default: %(default)s)")
    options = parser.parse_args()
    if min(options.calls) < 1 or not options.seconds >= 1:
        parser.error("--calls and --seconds must be at least 1")
    if not (recordings := [packets_of(call) for call in challenge.read_calls(options.folder)]):
        parser.error(f"{options.folder} holds no pairs named as in the AEC Challenge")

    for thread in Path("/proc/self/task").iterdir():  # those that start later inherit it
        os.sched_setaffinity(int(thread.name), {max(os.sched_getaffinity(0))})
    print("| Canceller | Calls | Keeps up | Share of the core | Worst stall | Making one, median | A packet, 99.9% |")
    print("| --- " * 7 + "|")
    for calls, (name, start_call) in itertools.product(options.calls, SYSTEMS.items()):
        print(
            f"| {name} | {calls} | {asyncio.run(measure(start_call, recordings, calls, options.seconds))} |", flush=True
        )


if __name__ == "__main__":
    main()
