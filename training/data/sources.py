"""The manifest of sources, and reading their files from git or from a folder."""

import subprocess
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

MANIFEST = Path(__file__).with_name("sources.toml")


@dataclass(frozen=True)
class Source:
    """One table of the manifest, whose header explains the fields."""

    name: str
    kind: str
    files: str
    licence: str
    credit: str
    repository: str = ""
    commit: str = ""
    talkers: str = ""
    leave_out: str = ""
    least_snr_db: float = 0
    held_out: float = 0
    weight: float = 1


@dataclass(frozen=True)
class Files:
    paths: list[str]
    read: Callable[[str], bytes]  # empty for a file that a partial clone lacks


def read_manifest(path: Path) -> list[Source]:
    return [Source(name, **table) for name, table in tomllib.loads(path.read_text(encoding="utf-8")).items()]


def download(source: Source, folder: Path) -> Path:
    """Fetch the source's one commit into a bare repository in `folder`."""
    subprocess.run(["git", "init", "--quiet", "--bare", folder], check=True)
    subprocess.run(["git", "-C", folder, "fetch", "--quiet", "--depth=1", source.repository, source.commit], check=True)
    return folder


@contextmanager
def opened(source: Source, place: Path) -> Iterator[Files]:
    """`place` is a git directory, which is read at the source's commit, or a plain folder."""
    if not (source.commit and ((place / "HEAD").is_file() or (place / ".git").exists())):
        paths = sorted(path.relative_to(place).as_posix() for path in place.rglob("*") if path.is_file())
        yield Files(paths, lambda path: (place / path).read_bytes())
        return
    git = ["git", "-C", place]
    listing = subprocess.check_output([*git, "ls-tree", "-rz", "--name-only", source.commit], encoding="utf-8")
    with subprocess.Popen([*git, "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as batch:

        def read(path: str) -> bytes:
            batch.stdin.write(f"{source.commit}:{path}\n".encode())
            batch.stdin.flush()
            size = batch.stdout.readline().split()[-1]
            return batch.stdout.read(int(size) + 1)[:-1] if size.isdigit() else b""

        yield Files(listing.split("\0")[:-1], read)
