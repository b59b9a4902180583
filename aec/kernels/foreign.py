"""Calls a C function from a kernel by its address, which is passed in, so that the kernel can be cached."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD = ir.IntType(64)


@intrinsic
def call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """`arguments` is a tuple of integers and pointers, each a 64-bit word. `np.int32` of the result is a C `int`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, values[1]), signature.args[1], strict=True)
        words = [context.cast(builder, value, kind, types.int64) for value, kind in given]
        function = builder.inttoptr(values[0], ir.FunctionType(_WORD, [_WORD] * len(words)).as_pointer())
        return builder.call(function, words)

    return types.int64(types.int64, arguments), generate


@intrinsic
def address_of(typing_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, values[0]).data, _WORD)

    assert array.layout == "C"
    return types.int64(array), generate
