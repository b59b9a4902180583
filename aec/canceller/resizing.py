"""Gives a running pipeline's filters another length. Kernels cannot allocate, so they pause and ask for it."""

import numpy as np

from aec.canceller.front.dsp import TINY, reals
from aec.canceller.linear.kalman import Filter
from aec.canceller.pipeline import Pipeline
from aec.kernels.lanes import aligned_zeros


def resized(pipeline: Pipeline) -> Pipeline:
    """The pipeline with as many partitions as its supervisor wants, cut or added at the end. Its scalars are shared."""
    line, model, supervisor = pipeline.line, pipeline.model, pipeline.supervisor
    channels, old, new = len(line.window), int(model.scalars["partitions"]), int(supervisor.scalars["partitions"])
    model.scalars["partitions"] = new

    def rows(values: np.ndarray, added: np.ndarray | float = 0) -> np.ndarray:
        result = aligned_zeros((channels, new, *values.shape[1:]), values.dtype)
        result[:, :old] = values.reshape(channels, old, *values.shape[1:])[:, :new]
        result[:, old:] = added
        return result.reshape(-1, *values.shape[1:])

    # The new partitions start as unsure as if they held all of the echo that is left.
    unexplained = model.levels.trust * model.levels.error / (model.levels.far + TINY) / max(1, new - old)

    def filter(short: Filter) -> Filter:
        return short._replace(
            weights=rows(short.weights),
            uncertainty=rows(short.uncertainty, unexplained),
            shares=rows(short.shares),
            owed=rows(short.owed),
        )

    spectra, powers = rows(line.spectra[line.order]), rows(line.powers[line.order])
    return pipeline._replace(
        line=line._replace(spectra=spectra, powers=powers, order=np.arange(channels * new)),
        model=model._replace(steady=filter(model.steady), nimble=filter(model.nimble), norms=rows(model.norms)),
        supervisor=supervisor._replace(
            fit=supervisor.fit._replace(kept=rows(supervisor.fit.kept)), taps=reals(channels, new * len(model.echo))
        ),
    )
