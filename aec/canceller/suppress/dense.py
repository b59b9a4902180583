"""A fully connected layer in integers: twice as fast as in floats, and small enough for the processor's cache."""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from aec.canceller.dsp import TINY, Reals, dot, f32
from aec.jit import kernel

LANES = 16  # a layer's inputs come in multiples of this
CODE_NORM = 32_000  # the length of the inputs as a vector; so each fits 16 bits, and any sum of products 32


class Dense(NamedTuple):
    weights: NDArray[np.int8]  # (outputs, inputs)
    scales: Reals  # of each row
    bias: Reals


@kernel
def apply(layer: Dense, inputs: Reals, codes: NDArray[np.int16], out: Reals) -> None:
    """`codes` is scratch."""
    step = f32(math.sqrt(dot(inputs, inputs)) / CODE_NORM) + TINY
    for i in range(len(inputs)):
        codes[i] = np.int32(inputs[i] / step)
    for row in range(len(out)):
        out[row] = f32(_integer_dot(layer.weights[row], codes)) * step * layer.scales[row] + layer.bias[row]


@intrinsic
def _integer_dot(typing_context: Any, weights: Any, codes: Any) -> Any:
    """Σ weights · codes, in vectors. From a plain loop, LLVM does not find the instruction that multiplies pairs."""
    word = ir.IntType(32)
    wide, narrow = ir.VectorType(word, LANES), ir.VectorType(word, LANES // 2)
    halves = [narrow(list(range(first, LANES, 2))) for first in (0, 1)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load(array: Any, index: Any) -> Any:
            vectors = builder.bitcast(array.data, ir.VectorType(array.data.type.pointee, LANES).as_pointer())
            return builder.sext(builder.load(builder.gep(vectors, [index]), align=1), wide)

        first, second = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 1))
        sums = cgutils.alloca_once_value(builder, narrow(None))
        with cgutils.for_range(builder, builder.udiv(first.nitems, first.nitems.type(LANES))) as loop:
            products = builder.mul(load(first, loop.index), load(second, loop.index))
            pairs = builder.add(*(builder.shuffle_vector(products, products, half) for half in halves))
            builder.store(builder.add(builder.load(sums), pairs), sums)
        name = f"llvm.vector.reduce.add.v{LANES // 2}i32"
        total = cgutils.get_or_insert_function(builder.module, ir.FunctionType(word, [narrow]), name)
        return builder.call(total, [builder.load(sums)])

    return types.int32(weights, codes), generate
