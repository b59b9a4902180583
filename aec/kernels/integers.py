"""Sums of products of small integers, for the network's layers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from aec.kernels.checks import refuse_if

LANES = 16  # a layer's inputs come in multiples of this


@intrinsic
def integer_dot(typing_context: Any, weights: Any, codes: Any) -> Any:
    """Σ weights · codes, in vectors. From a plain loop, LLVM does not find the instruction that multiplies pairs."""
    word = ir.IntType(32)
    wide, narrow = ir.VectorType(word, LANES), ir.VectorType(word, LANES // 2)
    halves = [narrow(list(range(first, LANES, 2))) for first in (0, 1)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load(array: Any, index: Any) -> Any:
            vectors = builder.bitcast(array.data, ir.VectorType(array.data.type.pointee, LANES).as_pointer())
            return builder.sext(builder.load(builder.gep(vectors, [index]), align=1), wide)

        first, second = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 1))
        too_few = builder.icmp_signed("<", second.nitems, first.nitems)
        refuse_if(context, builder, too_few, "integer_dot: there are fewer codes than weights")
        has_tail = cgutils.is_not_null(builder, builder.urem(first.nitems, first.nitems.type(LANES)))
        refuse_if(context, builder, has_tail, f"integer_dot: the weights do not come in multiples of {LANES}")
        sums = cgutils.alloca_once_value(builder, narrow(None))
        with cgutils.for_range(builder, builder.udiv(first.nitems, first.nitems.type(LANES))) as loop:
            products = builder.mul(load(first, loop.index), load(second, loop.index))
            pairs = builder.add(*(builder.shuffle_vector(products, products, half) for half in halves))
            builder.store(builder.add(builder.load(sums), pairs), sums)
        name = f"llvm.vector.reduce.add.v{LANES // 2}i32"
        total = cgutils.get_or_insert_function(builder.module, ir.FunctionType(word, [narrow]), name)
        return builder.call(total, [builder.load(sums)])

    assert weights.layout == codes.layout == "C"
    return types.int32(weights, codes), generate
