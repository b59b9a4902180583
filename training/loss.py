"""The terms by which both networks' output is scored."""

import torch
from torch import Tensor

from training.bands import SPAN_STEPS
from training.envelopes import envelope_error

COMPRESSION = 0.3  # loudness grows about as magnitude to this power
INAUDIBLE = 1e-7  # a band's power, relative to the mic's mean
MISSING_NOISE = 0.25  # its weight against that of missing voice: a listener hardly minds when a clatter goes


def loudness(power: Tensor) -> Tensor:
    return torch.exp(COMPRESSION / 2 * power.log())  # several times as fast as pow


def sound_terms(
    out: Tensor, voice: Tensor, wanted: Tensor, given: Tensor, leftover: tuple[float, float], batch: dict[str, Tensor]
) -> dict[str, Tensor]:
    """The tensors are band powers, and the network was `given` the last. What is `wanted` beyond the `voice` is noise.

    `leftover` weighs what is not wanted against missing voice: while nobody talks, and while someone does.
    """
    widths, active, talking = batch["widths"][0].float(), batch["signalling"], batch["talking"]
    tolerated = out.detach().clamp(voice, wanted)
    heard, nearest, meant = map(loudness, (out, tolerated, wanted))
    leftover_weight = leftover[0] + (leftover[1] - leftover[0]) * active[..., None]
    misheard = (heard - nearest).square() * torch.where(heard > nearest, leftover_weight, 1 - MISSING_NOISE)
    misheard = misheard + MISSING_NOISE * torch.relu(meant - heard).square()

    magnitude = out.sqrt()  # the log of each chunk's error also minds the easy calls
    missed = torch.lerp((magnitude - tolerated.sqrt()).square(), (magnitude - wanted.sqrt()).square(), MISSING_NOISE)
    enough = ((1e-3 * wanted.mean(dim=0) + 1e-5) * widths).sum(dim=1)
    return {
        "loudness": (misheard.mean(dim=0) * (widths > 0)).mean(),
        "fidelity": torch.log1p((missed.mean(dim=0) * widths).sum(dim=1) / enough).mean(),
        "envelopes": envelope_error(out, tolerated, widths, talking),
        "words": _lost_words(magnitude, torch.minimum(voice, given).sqrt(), widths, active),
    }


def _lost_words(out: Tensor, signal: Tensor, widths: Tensor, active: Tensor) -> Tensor:
    """The squared log of the share that is kept of each word's length of voice or tones. Both are magnitudes."""
    weight = signal * widths * active[..., None]
    kept, spoken = (
        (weight * part).sum(dim=2).unflatten(0, (-1, SPAN_STEPS)).sum(dim=1)
        for part in (torch.minimum(out, signal), signal)
    )
    share_spoken = active.unflatten(0, (-1, SPAN_STEPS)).mean(dim=1)
    return (torch.log((kept + 0.03 * spoken + 1e-6) / (1.03 * spoken + 1e-6)) ** 2 * share_spoken).mean()
