"""Run the sound's way through `aec call` for a working day in simulated time, and report delay, echo and memory.

    python -m scripts.soak_simulated --hours 8

The pairing of the clocks, the canceller and the delivery are the product's, and live through all the calls. The server,
the room and the talkers are synthetic. The microphone's clock is 80 ppm off. Every third call is on a busy machine,
which stalls the process and makes the server lose blocks, and in every fifth the process is frozen for 2 s.
The delay is that of a block's newest frame, with all of the canceller's latency: up to 8 ms more than in a real call.
"""

import argparse
import itertools
import re
import types
from pathlib import Path

import numpy as np
import soxr

import aec
from aec.live.call import delivery, intake, loopback
from aec.live.transport.clocks import FedClocks
from tests.live.simulated_server import Server
from tests.signals import echo, noise, ratio_db, room, speech

RATE, PPM = 12_000, 80
CYCLE, BLOCK = round(loopback.CYCLE_S * RATE), round(loopback.BLOCK_S * RATE)
CALL_S, TALK_S, MEASURED_S = 120, 4, 15  # the far end talks and is measured last, and then the local talker
COLUMNS = "hour", "echo dB", "delay ms", "most ms", "xruns", "memory MB"


def arrivals(rng: np.random.Generator, number: int) -> list[tuple[float, int, int, float]]:
    """For each block of a call that is not lost: when it arrives, whose it is, its first frame and when it ended."""
    busy, frozen = number % 3 == 1, number % 5 == 4
    stalls = [(start, rng.lognormal(-4.2, 0.7)) for start in rng.uniform(0, CALL_S, busy * CALL_S // 3)]
    stalls += [(CALL_S - TALK_S - MEASURED_S - 6, 2.0)] * frozen
    events = []
    for side, speed in enumerate((1 + PPM / 1e6, 1)):
        firsts = BLOCK * np.arange(CALL_S * RATE // BLOCK)
        ended = (firsts + BLOCK) / RATE / speed
        arrived, kept = ended + 0.0003 + rng.exponential(0.0002, len(ended)), rng.random(len(ended)) > busy * 3e-4
        for start, length in stalls:
            arrived[stalled := (arrived > start) & (arrived < start + length)] = start + length
            kept &= ~stalled | (ended > start + length - 1)  # the server keeps a second
        events += zip(np.maximum.accumulate(arrived)[kept], itertools.repeat(side), firsts[kept], ended[kept])
    return [(float(now), side, int(first), float(end)) for now, side, first, end in sorted(events)]


def soak(hours: float) -> None:
    rng, talk = np.random.default_rng(0), TALK_S * RATE
    far = np.r_[np.tile(speech(29, RATE), 4), np.zeros(talk, np.float32)]
    mic = echo(far, room(RATE, delay_ms=15)) + noise(CALL_S, RATE, level_db=-75)
    mic[-talk:] += speech(TALK_S, RATE, seed=1)
    sounds = soxr.resample(mic, RATE, RATE * (1 + PPM / 1e6))[:, None], np.column_stack([far, far])
    clock = types.SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    delivery.time = clock
    clocks = FedClocks(RATE, 2, step_s=intake.STEP_S, backlog_s=intake.BACKLOG_S, grain=CYCLE // 2)
    canceller, way = aec.EchoCanceller(RATE, far_channels=2), delivery.Delivery(RATE, margin_s=loopback.MARGIN_S)
    rows = []
    print(*COLUMNS, sep="  ")
    for number in range(round(3600 * hours / CALL_S)):
        start, xruns, newest = number * (CALL_S + 1), way.xruns, 0.0
        server = Server(way, cycle=CYCLE, rate=RATE, first_cycle_s=start)
        clocks.restart()
        way.restart()
        measured, delays_s, events = [], [], arrivals(rng, number)
        for (now, side, first, ended), following in zip(events, [*events[1:], (np.inf,)], strict=True):
            clock.now, newest = start + now, newest if side else ended
            (clocks.add_far if side else clocks.add_mic)(sounds[side][first : first + BLOCK], clock.now)
            if following[0] > now + 0.001 and len((taken := clocks.take())[0]):
                out = canceller.process(mic=taken[0], far=taken[1])
                server.send(out, clock.now + 0.0005)
                waiting = int(clocks.pairing.mic["end"] - clocks.pairing.mic["taken"])
                delays_s.append(now - newest + (waiting + server.fill + canceller.latency) / RATE)
                if 0.3 < CALL_S - TALK_S - ended < MEASURED_S:
                    measured.append(np.hstack([taken[0], out]))
        memory_mb = int(re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
        delays_ms = 1000 * np.median(delays_s[-300:]), 1000 * np.percentile(delays_s, 90)
        rows.append((start / 3600, ratio_db(*np.vstack(measured).T), *delays_ms, way.xruns - xruns, memory_mb))
        print(*(f"{value:{len(name)}.1f}" for name, value in zip(COLUMNS, rows[-1], strict=True)), sep="  ", flush=True)
    table = np.array(rows)
    print(f"\n{len(rows)} calls     least   median     most   mean of the first and the last quarter")
    for name, column in zip(COLUMNS[1:], table.T[1:], strict=True):
        first, *_, last = np.array_split(column, 4)
        print(f"{name:10}", *(f"{v:8.1f}" for v in (*np.percentile(column, [0, 50, 100]), first.mean(), last.mean())))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hours", type=float, default=8)
    soak(parser.parse_args().hours)
