"""A loss on how much a listener is disturbed by what was added to a voice and taken from it.

It follows the perceptual model of ITU-T P.862: differences in loudness, of which small ones are masked and added sound
counts more, summed so that the worst moments decide. As there, a moment's level is forgiven and its spectrum is not.
P.862 also forgives a lasting change of colour, which a listener would not.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from training.bands import SPAN_STEPS, bins_to_bands
from training.constant import Constant

RATE, FRAME = 16_000, 512
_HZ = np.fft.rfftfreq(FRAME, 1 / RATE)

# The model's bands, of 0.3 to 0.6 Bark: their first bins, widths and thresholds of hearing.
_STARTS = np.r_[1:18, np.geomspace(19, 257, 32).round()]
_WIDTHS = Constant(np.geomspace(0.318, 0.585, len(_STARTS) - 1))
_HEARING_DB = np.interp(range(len(_STARTS) - 1), [0, 2, 5, 9, 14, 21, 26, 37, 47], [64, 37, 20, 7, -1, -6, -6, -3, -3])
_HEARING = Constant(10 ** (_HEARING_DB / 10))
_MEMBERS = np.searchsorted(_STARTS, np.arange(len(_HZ)), side="right")[:, None] == np.arange(1, len(_STARTS))
_HIGH_PASS = _HZ**4 / (_HZ**4 + 100**4)
_FROM_BINS = _MEMBERS * _HIGH_PASS[:, None] * np.where(_MEMBERS.sum(axis=0) > 1, 0.65, 1)

# From powers to those of the model's bands.
FROM_BINS = _FROM_BINS.astype(np.float32)
FROM_BANDS = Constant(bins_to_bands(RATE, FRAME).T @ _FROM_BINS)

VOICE_POWER = 3.2e9  # at which it is listened to
LOUDNESS, LOUDNESS_EXPONENT = 0.187, 0.23
MASKED = 0.25  # of the softer one's loudness
FAINT, SILENT = 50, 5e3  # powers under which nothing counts as added to a band, and a moment has no level
FORGIVEN = 3e-4, 5  # the gains by which a moment may be brought to its level
WORST = 45  # of a moment


def disturbance(got: Tensor, wanted: Tensor, voice_power: Tensor, talking: Tensor) -> Tensor:
    """Roughly in points of opinion. The first two are powers in the model's bands, of (steps, streams, bands)."""
    widths, hearing = _WIDTHS.beside(got), _HEARING.beside(got)
    got, wanted = (power * (VOICE_POWER / (voice_power[:, None] + 1e-3)) for power in (got, wanted))
    level, meant_level = ((power * (power > hearing)).sum(dim=2, keepdim=True) + SILENT for power in (got, wanted))
    gain = meant_level / level
    got = got * torch.lerp(gain, torch.cat([gain[:1], gain[:-1]]).clamp(max=1e3), 0.2).clamp(*FORGIVEN)

    heard, meant = _loudness(got, hearing), _loudness(wanted, hearing)
    differences = torch.relu((heard - meant).abs() - MASKED * torch.minimum(heard, meant)) * widths
    added = torch.exp(1.2 * ((got + FAINT) / (wanted + FAINT)).log())
    added = added.clamp(max=12) * (added - 2.5).clamp(0, 1)
    changed = (differences.square().sum(dim=2) * widths.sum() + 1e-6).sqrt()
    moments = torch.stack([changed, (differences * added).sum(dim=2)]) * (meant_level[..., 0] / 1e7 + 0.01) ** -0.04
    moments = torch.minimum(moments, WORST + 0.1 * (moments - WORST)) + 1e-2

    spans = _over_spans(moments.transpose(1, 2).pow(6)).pow(1 / 3)
    totals = ((spans * (3 * _over_spans(talking[: len(got)].T)).clamp(max=1)).mean(dim=2) + 1e-2).sqrt()
    return (0.1 * totals[0] + 0.031 * totals[1]).mean()


def _loudness(power: Tensor, hearing: Tensor) -> Tensor:
    """Zwicker's law."""
    over = torch.exp(LOUDNESS_EXPONENT * (power + hearing).log()) - (2 * hearing) ** LOUDNESS_EXPONENT
    return LOUDNESS * torch.relu(over)


def _over_spans(values: Tensor) -> Tensor:
    """The means of syllables that overlap by half, along the last axis."""
    return avg_pool1d(values, 3 * SPAN_STEPS // 4, 3 * SPAN_STEPS // 8, ceil_mode=True)
