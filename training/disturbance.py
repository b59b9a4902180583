"""A loss on how much a listener is disturbed by what was added to a voice and taken from it.

It follows the perceptual model of ITU-T P.862, in the suppressor's bands: differences in loudness, of which small ones
are masked and added sound counts more, summed so that the worst moments decide.
"""

import numpy as np
import torch
from torch import Tensor

from aec.canceller.suppress.bands import CENTRES_HZ
from training.bands import SPAN_STEPS

_BARK = 13 * np.arctan(0.00076 * CENTRES_HZ) + 3.5 * np.arctan((CENTRES_HZ / 7500) ** 2)
_BARK_WIDTHS = torch.from_numpy(np.gradient(_BARK) * (CENTRES_HZ > 90) * (CENTRES_HZ < 8000)).float()
_PER_BARK = torch.from_numpy(0.42 / np.gradient(_BARK)).float()
_HEARING = torch.from_numpy(10 ** (0.364 * (np.maximum(CENTRES_HZ, 60) / 1000) ** -0.8)).float()
VOICE_POWER = 1e8  # over the threshold of hearing
LOUDNESS, LOUDNESS_EXPONENT = 0.187, 0.23
MASKED = 0.25  # of the softer one's loudness
FAINT = 50  # a power under which nothing counts as added
WORST = 45  # of a moment


def disturbance(got: Tensor, wanted: Tensor, widths: Tensor, voice_power: Tensor, talking: Tensor) -> Tensor:
    """Roughly in points of opinion. The first two are band powers of (steps, streams, BANDS)."""
    bark, hearing = _BARK_WIDTHS.to(got), _HEARING.to(got)
    scale = widths * _PER_BARK.to(got) * (VOICE_POWER / (voice_power[:, None] + 1e-6))
    got, wanted = got * scale, wanted * scale
    heard, meant = (LOUDNESS * torch.exp(LOUDNESS_EXPONENT * (power + hearing).log()) for power in (got, wanted))
    differences = torch.relu((heard - meant).abs() - MASKED * torch.minimum(heard, meant)) * bark
    added = ((got + FAINT) / (wanted + FAINT) - 1.5).clamp(0, 8) * 1.5
    changed = (differences.square().sum(dim=2) * bark.sum() + 1e-6).sqrt()
    moments = WORST * torch.tanh(torch.stack([changed, (differences * added).sum(dim=2)]) / WORST) + 1e-2
    spans = moments.unflatten(1, (-1, SPAN_STEPS)).pow(4).mean(dim=2).pow(1 / 4)
    return ((0.1 * spans[0] + 0.031 * spans[1]) * talking.unflatten(0, (-1, SPAN_STEPS)).amax(dim=1)).mean()
