import os
import platform
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.live.servers import ROOT

# Every kind of use, on a processor that llvmlite reports as another one, with or without AVX-512 as this one is not.
ELSEWHERE = """
from llvmlite import binding
features = binding.get_host_cpu_features()
features["avx512f"] = not features["avx512f"]
binding.get_host_cpu_features, binding.get_host_cpu_name = lambda: features, lambda: "goldmont"

import numba.core.event, numpy as np, soundfile
import aec
from aec.algorithms import ALGORITHMS
from aec.cli import main

with numba.core.event.install_recorder("numba:compile") as compiled:
    for name in "far", "mic":
        soundfile.write(f"{name}.wav", *soundfile.read(f"{RECORDINGS}/{name}.wav", frames=32_000))
    far, mic = (soundfile.read(f"{name}.wav")[0] for name in ("far", "mic"))
    for domain, algorithms in ALGORITHMS.items():
        for algorithm in algorithms:
            canceller = aec.EchoCanceller(22_050, domain=domain, algorithm=algorithm, tail_ms=50, far_channels=2)
            canceller.process(mic=mic[:999], far=np.ones((999, 2)))
    for name in set(aec.filters.__all__) - {"AdaptiveFilter"}:
        for real in np.float32, np.float64:
            getattr(aec.filters, name)(64).process(far[:99].astype(real), mic[:99].astype(real))
    line = aec.Line(16_000, suppress=False)
    line.send(far)
    assert np.std(line.receive(mic)[-8000:]) < np.std(mic[-8000:]) / 3
    with aec.live.Conversation(aec.live.SimulatedCard(), stereo=True) as audio:
        audio.read()
    for command in (
        "cancel --far far.wav --mic mic.wav -o out.wav",
        "erle --far far.wav --mic mic.wav --out out.wav",
        "latency --far far.wav --mic mic.wav",
        "compare --far far.wav --mic mic.wav --domain time --tail-ms 32",
        "live --simulate --far far.wav -o live.wav --duration 0.3",
    ):
        assert not main(command.split(), standalone_mode=False), command
assert not compiled.buffer, {str(event.data["dispatcher"]) for _, event in compiled.buffer}
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the docs' lines are for Linux images on x86-64")
def test_an_image_warmed_on_one_processor_compiles_nothing_on_another(tmp_path):
    page = (ROOT / "docs/voice-agents.md").read_text(encoding="utf-8")
    settings, command = re.search(r"```dockerfile\nENV (.*)\nRUN (.*)\n", page).groups()
    env = os.environ | dict(setting.split("=") for setting in shlex.split(settings))

    def run(*arguments, cache):
        env["NUMBA_CACHE_DIR"] = str(tmp_path / cache)
        return subprocess.run([sys.executable, *arguments], env=env, cwd=tmp_path, capture_output=True, text=True)

    built = run("-m", *command.split(), cache="built")
    assert built.returncode == 0 and "Compiling" in built.stderr, built.stderr
    shutil.copytree(tmp_path / "built", tmp_path / "copied", copy_function=shutil.copyfile)
    deployed = run("-c", f"RECORDINGS = {str(ROOT / 'recordings')!r}\n{ELSEWHERE}", cache="copied")
    assert deployed.returncode == 0, deployed.stderr
