"""Drawing the simulator's calls for examples."""

from typing import Any

import numpy as np

from aec.simulate import Call, Material, draw_call

LONGEST_BLOCK_S = 0.0082  # a block at 44.1 kHz, whose length is rounded up


def draw(rng: np.random.Generator, material: Material, blocks: int, **options: Any) -> Call:
    return draw_call(int(rng.integers(2**63)), material, seconds=blocks * LONGEST_BLOCK_S, **options)


def choose(rng: np.random.Generator, shares: dict[Any, float]) -> Any:
    return list(shares)[rng.choice(len(shares), p=list(shares.values()))]
