"""The examples of docs/voice-agents.md. Pipecat's is in test_pipecat.py, and the container's in test_warm_up.py."""

import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import aec
from tests.canceller.scenes import RATE, heard, spoken
from tests.live.servers import ROOT
from tests.signals import ratio_db


def examples(heading):
    page = (ROOT / "docs/voice-agents.md").read_text(encoding="utf-8")
    section = re.search(rf"^#+ {heading}\n(.*?)^#+ ", page, re.DOTALL | re.MULTILINE)[1]
    return "\n".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL))


@pytest.mark.slow
@pytest.mark.parametrize(("heading", "talks_at_s"), [("Over a network", 10), ("With a sound card", 3)])
def test_the_user_interrupts_and_the_echo_does_not(no_server, heading, talks_at_s):
    command = [sys.executable, "-c", examples(heading)]
    printed = subprocess.check_output(command, env=no_server.env, cwd=ROOT, text=True)
    assert 0 <= float(re.search(r"interrupted after (\S+) s", printed)[1]) - talks_at_s < 1


def test_the_recipe_for_livekit_cleans_frames_in_place():
    def frames(sound):
        """As in `livekit.rtc.AudioFrame`, `data` is a writable view of 16-bit samples."""
        pcm = np.split((sound * 32768).astype(np.int16), len(sound) // 160)
        return [SimpleNamespace(data=memoryview(bytearray(part)).cast("h"), sample_rate=RATE) for part in pcm]

    exec(examples("LiveKit"), recipe := {})
    far, line = spoken("far", 4), aec.Line(RATE)
    mic = heard(far, delay_ms=250)
    played, captured = frames(far), frames(mic)
    for start in range(0, len(played), 20):
        for frame in played[start : start + 20]:
            recipe["process_reverse_stream"](line, frame)
        for frame in captured[start : start + 20]:
            recipe["process_stream"](line, frame)
    out = np.concatenate([frame.data for frame in captured]) / 32768
    assert ratio_db(mic[2 * RATE :], out[2 * RATE :]) > 30
