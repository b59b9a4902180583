"""Run `aec call` through a long day on a private sound server, and report its delay, echo and memory over time.

    python -m scripts.soak_call --minutes 120

Calls of about a minute come and go, every fifth five times as long, with synthetic speech in a simulated room. In the
middle of each something happens to the devices. Then the echo removed is measured, and how much later a local talker
reaches `aec_microphone` than the real microphone.
"""

import argparse
import itertools
import re
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.live.desktops import Desktop, PipeWire, PulseAudio
from tests.live.servers import frozen
from tests.signals import speech

SERVERS = {"pipewire": PipeWire, "pulseaudio": PulseAudio}
COLUMNS = (
    "minute",
    "opening dB",
    "echo dB",
    "voice dB",
    "delay ms",
    "xruns",
    "CPU %",
    "idle CPU %",
    "memory MB",
    "threads",
    "files",
)
IDLE_S = 15


def nothing(desktop: Desktop, call, number: int) -> None:
    pass


def headphones(desktop: Desktop, call, number: int) -> None:
    module = desktop.add_sink("headphones")
    desktop.set_default("sink", "headphones")
    time.sleep(3)
    desktop.set_default("sink", "speakers")
    desktop.unplug(module)


def new_microphone(desktop: Desktop, call, number: int) -> None:
    """Each has a name of its own, so that what is kept of them would pile up if it could."""
    module = desktop.add_microphone(f"usb{number}", hears="air", layout="channels=1 channel_map=mono rate=16000")
    desktop.set_default("source", f"usb{number}")
    time.sleep(3)
    desktop.unplug(module)
    desktop.set_default("source", "mic")


def no_microphone(desktop: Desktop, call, number: int) -> None:
    desktop.unplug(desktop.mic_module)
    time.sleep(3)
    desktop.mic_module = desktop.add_microphone("mic", hears="air")


def made_the_default(desktop: Desktop, call, number: int) -> None:
    desktop.set_default("source", "aec_microphone")


def stall(desktop: Desktop, call, number: int) -> None:
    with frozen(call.process):
        time.sleep(2)


EVENTS = nothing, headphones, new_microphone, made_the_default, no_microphone, stall


def cpu_clock(process: Path) -> np.ndarray:
    """Hundredths of a second of CPU, and seconds."""
    return np.array([sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13])), time.monotonic()])


def soak(desktop: Desktop, minutes: float) -> None:
    talker, opening, *far = (speech(seconds, desktop.rate, seed) for seed, seconds in enumerate([3, 2, 15, 15, 15]))
    call = desktop.aec("call", "--service").says("select aec_microphone")
    process, start, rows = Path(f"/proc/{call.process.pid}"), time.monotonic(), []
    print(*COLUMNS, "event", sep="  ", flush=True)
    for number in itertools.takewhile(lambda _: time.monotonic() - start < 60 * minutes, itertools.count()):
        event, said = EVENTS[number % len(EVENTS)], len(call.messages)
        with desktop.listen("aec_microphone"):
            opening_db = -desktop.change_db("speakers", opening)
            before = cpu_clock(process)
            for turn in range(18 if number % 5 == 4 else 1):
                desktop.play("speakers", far[turn % len(far)]).wait()
            cpu = np.divide(*cpu_clock(process) - before)
            event(desktop, call, number)
            time.sleep(4)
            echo_db = -desktop.change_db("speakers", far[number % len(far)])
            voice_db, delay_ms = desktop.change_db("air", talker), desktop.added_delay_ms(talker)
        time.sleep(2)
        before = cpu_clock(process)
        time.sleep(IDLE_S)
        idle_cpu = np.divide(*cpu_clock(process) - before)
        xruns = sum(map(int, re.findall(r"xruns (\d+)", call.messages[said:])))
        status = (process / "status").read_text()
        memory_kb, threads = (int(re.findall(rf"{key}:\s+(\d+)", status)[0]) for key in ("RssAnon", "Threads"))
        minute, files = (time.monotonic() - start) / 60, len(list((process / "fd").iterdir()))
        rows.append(
            (minute, opening_db, echo_db, voice_db, delay_ms, xruns, cpu, idle_cpu, memory_kb / 1024, threads, files)
        )
        cells = (f"{value:{len(name)}.1f}" for name, value in zip(COLUMNS, rows[-1], strict=True))
        print(*cells, event.__name__, sep="  ", flush=True)
    summarise(np.array(rows))
    call.stop()


def summarise(rows: np.ndarray) -> None:
    print(f"\n{len(rows)} calls      least   median     most   slope an hour, in the second half")
    late = rows[len(rows) // 2 :]
    for column, name in enumerate(COLUMNS[1:], 1):
        slope = 60 * np.polyfit(late[:, 0], late[:, column], 1)[0] if len(late) > 1 else np.nan
        print(f"{name:10}", *(f"{value:8.1f}" for value in (*np.percentile(rows[:, column], [0, 50, 100]), slope)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=6)
    parser.add_argument("--server", choices=SERVERS, default="pipewire")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, SERVERS[options.server](Path(folder)) as desktop:
        desktop.open()
        desktop.add_room()
        soak(desktop, options.minutes)


if __name__ == "__main__":
    main()
