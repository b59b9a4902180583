"""Check that pip finds a wheel of every dependency, on each system and Python that the docs name.

python -m scripts.check_wheels
"""

import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).parents[1] / "pyproject.toml"
PYTHONS = "3.11", "3.12", "3.13", "3.14"
GLIBCS = range(17, 29)
SYSTEMS = {  # uv's name, and pip's tags
    "x86_64-manylinux_2_28": ["manylinux2014_x86_64", *(f"manylinux_2_{glibc}_x86_64" for glibc in GLIBCS)],
    "aarch64-manylinux_2_28": ["manylinux2014_aarch64", *(f"manylinux_2_{glibc}_aarch64" for glibc in GLIBCS)],
    "x86_64-pc-windows-msvc": ["win_amd64"],
    "aarch64-apple-darwin": ["macosx_14_0_arm64"],
    "x86_64-apple-darwin": ["macosx_14_0_x86_64"],
}
UNSUPPORTED = {("x86_64-apple-darwin", "3.14")}


def has_wheels(system: str, python: str, folder: str) -> bool:
    """uv says what an installer would pick there, wheel or not: pip reads markers only as this machine."""
    resolve = ["uv", "pip", "compile", "-q", "--python-platform", system, "--python-version", python, PROJECT]
    picked = Path(folder, "picked.txt")
    picked.write_bytes(subprocess.check_output(resolve))
    tags = [f"--platform={tag}" for tag in SYSTEMS[system]]
    download = ["download", "-qq", "--no-deps", "--only-binary=:all:", f"--python-version={python}", *tags]
    return subprocess.run([sys.executable, "-m", "pip", *download, "-r", picked, "-d", folder]).returncode == 0


if __name__ == "__main__":
    failed = False
    for system in SYSTEMS:
        with tempfile.TemporaryDirectory() as folder:
            for python in (each for each in PYTHONS if (system, each) not in UNSUPPORTED):
                found = has_wheels(system, python, folder)
                print(f"{system}, Python {python}: {'wheels' if found else 'MISSING'}", flush=True)
                failed |= not found
    sys.exit(failed)
