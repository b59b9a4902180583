"""Run `aec call` in a simulated room on a private PulseAudio server, and report delay, echo, xruns and memory.

    python -m scripts.soak_call --minutes 30

The sound system's own delay is that of a bare PortAudio stream that copies the microphone to a virtual one.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.signal import correlate

from aec.live.devices.device import BLOCK_S
from aec.settings import BUFFER_MS
from tests.live.servers import PulseServer, hurry
from tests.signals import ratio_db, speech

BARE_STREAM = f"""
import os, time, sounddevice
os.environ.update(PULSE_SOURCE="mic", PULSE_SINK="bare")
def copy(heard, to_play, *_):
    to_play[:] = heard
with sounddevice.Stream(48000, 480, "pulse", 1, latency={BUFFER_MS / 1000 - BLOCK_S}, callback=copy):
    time.sleep(600)
"""


def microphone_delay_ms(server: PulseServer, source: str, talker: np.ndarray) -> float:
    """How much later than "mic" a local talker arrives at `source`, by the clock of a program that records both."""
    with server.listen("mic") as mic, server.listen(source) as clean:
        server.play("air", talker).wait()
        time.sleep(0.3)
    lag = correlate(clean.sound, mic.sound, method="fft").argmax() - (len(mic.sound) - 1)
    return 1000 * float(lag / server.rate + np.median(clean.starts_s) - np.median(mic.starts_s))


def own_delays_ms(server: PulseServer, talker: np.ndarray) -> list[float]:
    """They differ from one opening to the next, by where the stream's blocks fall among the server's."""
    server.add_sink("bare")
    server.pactl("load-module", "module-remap-source", "source_name=bare_mic master=bare.monitor channels=1")
    delays = []
    for _ in range(7):
        stream = server.start(sys.executable, "-c", BARE_STREAM)
        hurry(stream)
        time.sleep(1.5)
        delays.append(microphone_delay_ms(server, "bare_mic", talker))
        stream.terminate()
    return sorted(delays)


def echo_removed_db(server: PulseServer, far: np.ndarray) -> float:
    with server.listen("mic") as mic, server.listen("aec_microphone") as clean:
        server.play("aec_speaker", far).wait()
        time.sleep(0.5)
    return ratio_db(mic.sound, clean.sound)


def last_figure(pattern: str, text: str) -> int:
    return int(re.findall(pattern, text)[-1])


def soak(server: PulseServer, minutes: float) -> None:
    talker, *far_talkers = (speech(seconds, server.rate, seed) for seed, seconds in enumerate([3, 20, 20, 20]))
    own_ms = own_delays_ms(server, talker)
    print("The sound system's own delay, in ms:", *map(round, own_ms))
    print("minute  delay ms  echo dB  xruns  CPU %  memory MB")
    call = server.aec("call", "--json").running()
    start, rows = time.monotonic(), []
    while time.monotonic() - start < 60 * minutes:
        removed_db = echo_removed_db(server, far_talkers[len(rows) % len(far_talkers)])
        delay_ms = microphone_delay_ms(server, "aec_microphone", talker)
        xruns, cpu = last_figure(r"xruns (\d+)", call.messages), last_figure(r"CPU (\d+)", call.messages)
        memory_mb = last_figure(r"VmRSS:\s+(\d+)", Path(f"/proc/{call.process.pid}/status").read_text()) / 1024
        minute = (time.monotonic() - start) / 60
        print(f"{minute:6.1f}{delay_ms:10.0f}{removed_db:9.1f}{xruns:7}{cpu:7}{memory_mb:11.1f}", flush=True)
        rows.append((delay_ms - np.median(own_ms), removed_db))
    print("Medians: {:.0f} ms added, {:.1f} dB removed".format(*np.median(rows, axis=0)))
    print(json.loads(call.stop()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=2)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as folder, PulseServer(Path(folder)) as server:
        server.open()
        server.add_room()
        soak(server, minutes)


if __name__ == "__main__":
    main()
