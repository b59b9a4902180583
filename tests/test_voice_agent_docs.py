"""The examples of docs/voice-agents.md. The others are in test_pipecat.py, test_livekit.py and test_warm_up.py."""

import re
import subprocess
import sys

import pytest

from tests.live.servers import ROOT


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
