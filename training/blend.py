"""The command that averages trained weights with those that their run started from."""

from pathlib import Path

import click
import numpy as np
import torch

from training.model.weights import read_weights, write_weights

WEIGHTS = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("start", type=WEIGHTS)
@click.argument("trained", type=WEIGHTS)
@click.argument("share", type=click.FloatRange(0, 1))
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
def main(start: Path, trained: Path, share: float, output: Path) -> None:
    """Write weights that lie SHARE of the way from START to TRAINED.

    A short run forgets some of what its start knew about sounds that the simulator lacks. A blend keeps more of both.
    """
    (earlier, earlier_runs), (network, runs) = read_weights(start), read_weights(trained)
    if len(runs) <= len(earlier_runs) or runs[: len(earlier_runs)] != earlier_runs:
        raise click.UsageError(f"{trained} was not trained from {start}")
    with torch.no_grad():
        for before, after in zip(earlier.parameters(), network.parameters(), strict=True):
            after.lerp_(before, 1 - share)
    for run in runs[len(earlier_runs) :]:
        run["blended"] = share * run.get("blended", 1)
    write_weights(network, output, np.load(trained)["fingerprint"], runs)


if __name__ == "__main__":
    main()
