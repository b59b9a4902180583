"""A loss on the shape of a voice's envelopes, on which its intelligibility depends.

It follows ESTOI (Jensen and Taal, 2016): third-octave envelopes over 0.4 s, normalised in time and then across bands.
"""

import numpy as np
from torch import Tensor
from torch.nn.functional import normalize

from aec.canceller.suppress.bands import CENTRES_HZ
from training.bands import SPAN_STEPS
from training.constant import Constant

_THIRDS = np.rint(3 * np.log2(np.maximum(CENTRES_HZ, 1) / 150))
_GROUPS = np.unique(_THIRDS[(_THIRDS >= -1) & (_THIRDS < 15)])
_TO_THIRDS = Constant(_THIRDS[:, None] == _GROUPS)


def envelope_error(got: Tensor, wanted: Tensor, widths: Tensor, talking: Tensor) -> Tensor:
    """One less the correlation, where someone talks. The first two are band powers of (steps, streams, BANDS)."""

    def shapes(powers: Tensor) -> Tensor:
        spans = ((powers * widths) @ _TO_THIRDS.beside(powers) + 1e-6).sqrt().unflatten(0, (-1, SPAN_STEPS))
        for axis in (1, 3):
            spans = normalize(spans - spans.mean(dim=axis, keepdim=True), dim=axis, eps=1e-3)
        return spans

    correlation = (shapes(got) * shapes(wanted)).sum(dim=3)
    return ((1 - correlation) * talking.unflatten(0, (-1, SPAN_STEPS))).mean()
