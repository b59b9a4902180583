"""The command that gets the audio."""

import json
import math
import subprocess
from dataclasses import asdict
from pathlib import Path

import click

from training.data.decode import decode_source
from training.data.sources import MANIFEST, download, opened, read_manifest


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--local",
    type=(str, click.Path(exists=True, file_okay=False, path_type=Path)),
    multiple=True,
    metavar="SOURCE PATH",
    help="Read this source from a git directory or a folder, instead of downloading it.",
)
@click.option("--talker-seconds", type=click.FloatRange(1), default=math.inf, help="The most to take of each talker.")
@click.option("--manifest", type=click.Path(exists=True, dir_okay=False, path_type=Path), default=MANIFEST)
def main(folder: Path, local: list[tuple[str, Path]], talker_seconds: float, manifest: Path) -> None:
    """Download the manifest's audio and decode it into FOLDER. A second run skips the sources that are done."""
    sources, places = read_manifest(manifest), dict(local)
    if unknown := places.keys() - {source.name for source in sources}:
        raise click.UsageError(f"{manifest} has no source named {', '.join(sorted(unknown))}")
    (folder / "sources").mkdir(parents=True, exist_ok=True)
    for source in sources:
        record = folder / "sources" / f"{source.name}.json"  # written last, so it also marks the source as done
        if record.exists():
            continue
        if not source.repository and source.name not in places:
            click.echo(f"{source.name}: skipped, since it has no repository and --local names no folder for it")
            continue
        try:
            with opened(source, places.get(source.name) or download(source, folder / "git" / source.name)) as files:
                seconds = decode_source(source, files, folder, talker_seconds)
        except subprocess.CalledProcessError as error:
            raise click.ClickException(f"git could not read {source.name} at commit {source.commit}") from error
        if not seconds:
            raise click.ClickException(f"{source.name} holds no usable audio that matches {source.files}")
        record.write_text(json.dumps(asdict(source), indent=1))
        click.echo(f"{source.name}: {seconds / 60:.1f} minutes of {source.kind}")


if __name__ == "__main__":
    main()
