"""The command that trains a network."""

from pathlib import Path
from typing import Any

import click
import torch

from training.run import Run, Settings
from training.tasks import TASKS

COUNT = click.IntRange(1)


@click.command(context_settings={"show_default": True})
@click.argument("network", type=click.Choice(list(TASKS)))
@click.argument("audio", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--start", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Weights to begin with.")
@click.option("--steps", type=COUNT, default=300_000)
@click.option("--rate", type=click.FloatRange(0, min_open=True), default=2e-3, help="The highest learning rate.")
@click.option("--streams", type=COUNT, default=32, help="Each step learns from 1.2 s of so many examples.")
@click.option("--fresh", type=click.FloatRange(0), default=0.5, help="New examples for each step.")
@click.option("--first-examples", type=COUNT, default=2000, help="Examples to make before the first step.")
@click.option(
    "--pool-gb", type=click.FloatRange(0.1), default=20, help="For the latest examples, on disk or on the GPU."
)
@click.option("--validation-examples", type=click.IntRange(4), default=320)
@click.option("--validate-every", type=COUNT, default=1000, help="Steps between validations and checkpoints.")
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cuda" if torch.cuda.is_available() else "cpu")
@click.option("--bfloat16", is_flag=True, help="Faster where the processor has it, and slower elsewhere.")
@click.option("--workers", type=click.IntRange(0), default=0, help="Processes that make examples beside this one.")
def main(
    audio: Path, folder: Path, start: Path | None, device: str, bfloat16: bool, workers: int, **settings: Any
) -> None:
    """Train a network on the AUDIO that `python -m training.data` decoded, and keep its best weights in FOLDER.

    The same command resumes a run that was stopped.
    """
    for split in ("training", "validation"):
        if not any((audio / split / "speech").rglob("*.wav")):
            raise click.UsageError(f"{audio} holds no speech for {split}; python -m training.data fills it")
    torch.set_flush_denormal(True)
    torch.backends.cuda.matmul.allow_tf32 = True
    Run(Settings(**settings), audio, folder, start, device, bfloat16).train(workers)


if __name__ == "__main__":
    main()
