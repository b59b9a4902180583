"""Products of a matrix of bytes and a vector of 16-bit integers, for the networks' layers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from aec.kernels.checks import refuse_if
from aec.kernels.lanes import WIDE_LANES, aligned_zeros

TILE = 64  # outputs that are summed side by side, so that no sum has to be gathered across a register
_LANES = WIDE_LANES // 2  # 32-bit sums in one register


def tiled(matrix: NDArray[np.int8]) -> NDArray[np.int8]:
    """A matrix of (outputs, inputs) as `tile_product` takes it: (tiles, pairs of inputs, TILE, 2)."""
    outputs, inputs = matrix.shape
    if outputs % TILE or inputs % 2:
        raise ValueError(f"a layer needs a multiple of {TILE} outputs and an even number of inputs, not {matrix.shape}")
    tiles = aligned_zeros((outputs // TILE, inputs // 2, TILE, 2), np.int8)
    tiles[:] = matrix.reshape(-1, TILE, inputs // 2, 2).swapaxes(1, 2)
    return tiles


@intrinsic
def tile_product(typing_context: Any, tile: Any, codes: Any, out: Any) -> Any:
    """Set TILE floats of `out`. From a plain loop, LLVM does not find the instruction that multiplies pairs."""
    word = ir.IntType(32)
    narrow, wide = ir.VectorType(word, _LANES), ir.VectorType(word, 2 * _LANES)
    halves = [narrow(list(range(first, 2 * _LANES, 2))) for first in (0, 1)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def element(array: Any, kind: Any, index: Any) -> Any:
            return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index])

        weights, inputs, outputs = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args, arguments, strict=True)
        )
        index = weights.nitems.type
        pairs = builder.udiv(weights.nitems, index(2 * TILE))
        too_few = builder.icmp_signed("<", inputs.nitems, builder.add(pairs, pairs))
        too_short = builder.icmp_signed("<", outputs.nitems, index(TILE))
        refuse_if(context, builder, builder.or_(too_few, too_short), "tile_product: an array is too short")
        sums = [cgutils.alloca_once_value(builder, narrow(None)) for _ in range(TILE // _LANES)]
        with cgutils.for_range(builder, pairs) as loop:
            pair = builder.insert_element(
                narrow(None), builder.load(element(inputs, word, loop.index), align=2), word(0)
            )
            repeated = builder.shuffle_vector(pair, pair, narrow(None))
            factors = builder.sext(builder.bitcast(repeated, ir.VectorType(ir.IntType(16), 2 * _LANES)), wide)
            for part, total in enumerate(sums):
                place = builder.add(builder.mul(loop.index, index(len(sums))), index(part))
                row = builder.load(element(weights, ir.VectorType(ir.IntType(8), 2 * _LANES), place), align=1)
                products = builder.mul(builder.sext(row, wide), factors)
                summed = builder.add(*(builder.shuffle_vector(products, products, half) for half in halves))
                builder.store(builder.add(builder.load(total), summed), total)
        floats = ir.VectorType(ir.FloatType(), _LANES)
        for part, total in enumerate(sums):
            builder.store(builder.sitofp(builder.load(total), floats), element(outputs, floats, index(part)), align=4)
        return context.get_dummy_value()

    assert (tile.dtype, codes.dtype, out.dtype) == (types.int8, types.int16, types.float32)
    assert tile.layout == codes.layout == out.layout == "C"
    return types.none(tile, codes, out), generate
