"""Short vectors as a number type, for the few loops that take most of the time.

`lanes(array)` views an array as one of vectors, so a loop over it reads like a loop over numbers and does eight at
once. LLVM's own vectoriser gets there too, but it checks every row for overlaps and takes complex numbers apart.
"""

import math
import operator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array
from numpy.typing import DTypeLike

LANES = 8
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES  # those compiled for
# Two registers of float32, so that a running sum need not wait for its own last addition.
WIDE_LANES = 32 if "+avx512f" in _FEATURES else 16
CACHE_LINE_BYTES = 64

_INDEX = ir.IntType(32)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + CACHE_LINE_BYTES, dtype)
    return room[-room.ctypes.data % CACHE_LINE_BYTES // room.itemsize :][:size].reshape(shape)


class Lanes(types.Type):
    """`count` real numbers, or as many complex ones with their parts in turn, as they lie in memory."""

    def __init__(self, number: Any, count: int) -> None:
        self.number, self.count = number, count
        self.is_complex = isinstance(number, types.Complex)
        self.part = number.underlying_float if self.is_complex else number
        super().__init__(f"{count}x{number}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        part = manager.lookup(kind.part).get_value_type()
        super().__init__(manager, kind, ir.VectorType(part, kind.count * (1 + kind.is_complex)))


def _view(count: int) -> Any:
    def view(typing_context: Any, array: Any) -> Any:
        """A contiguous row as vectors, without the numbers at its end that do not fill one."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            old, new = context.make_array(array)(context, builder, arguments[0]), context.make_array(result)
            vectors, length = new(context, builder), builder.udiv(old.nitems, old.nitems.type(count))
            size = length.type(count * array.dtype.bitwidth // 8)
            populate_array(vectors, builder.bitcast(old.data, vectors.data.type), [length], [size], size, meminfo=None)
            return vectors._getvalue()

        assert array.ndim == 1 and array.layout == "C"
        result = types.Array(Lanes(array.dtype, count), 1, "C", aligned=False)
        return result(array), generate

    return intrinsic(view)


lanes, wide_lanes = _view(LANES), _view(WIDE_LANES)


@intrinsic
def zero(typing_context: Any, array: Any) -> Any:
    """The start of a sum over an array of numbers or of lanes."""
    return array.dtype(array), lambda context, *_: context.get_constant_null(array.dtype)


@intrinsic
def total(typing_context: Any, value: Any) -> Any:
    """The sum of real lanes. A number is its own."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _fold(builder, builder.fadd, arguments[0]) if isinstance(value, Lanes) else arguments[0]

    return getattr(value, "part", value)(value), generate


@intrinsic
def largest(typing_context: Any, value: Any) -> Any:
    """The largest of real lanes. A number is its own."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _fold(builder, partial(_larger, builder), arguments[0]) if isinstance(value, Lanes) else arguments[0]

    return getattr(value, "part", value)(value), generate


@intrinsic
def conjugate_times(typing_context: Any, first: Any, second: Any) -> Any:
    """first* · second, of complex lanes."""
    return first(first, second), lambda _, builder, __, arguments: _complex_product(builder, *arguments, conjugate=True)


@intrinsic
def squared(typing_context: Any, value: Any) -> Any:
    """|z|² of complex lanes, as real ones."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        squares = builder.fmul(arguments[0], arguments[0])
        return builder.fadd(*(_pick(builder, squares, range(part, 2 * value.count, 2)) for part in (0, 1)))

    return Lanes(value.part, value.count)(value), generate


@intrinsic
def mirrored(typing_context: Any, value: Any) -> Any:
    """Complex lanes in reverse order."""
    order = [(2 * value.count - 1 - i) ^ 1 for i in range(2 * value.count)]
    return value(value), lambda _, builder, __, arguments: _pick(builder, arguments[0], order)


@intrinsic
def conjugate(typing_context: Any, value: Any) -> Any:
    """Of complex lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fmul(arguments[0], arguments[0].type([1.0, -1.0] * value.count))

    return value(value), generate


@intrinsic
def keep_rolled(typing_context: Any) -> Any:
    """Stop LLVM from unrolling, vectorising or inlining a loop, and from moving work across this call.

    A loop that needs all the registers would otherwise keep its sums in memory, and a very short one gain a long setup.
    """

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("noinline")
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        return context.get_dummy_value()

    return types.none(), generate


def _pick(builder: Any, vector: Any, indexes: Any, second: Any = None) -> Any:
    order = ir.VectorType(_INDEX, len(indexes))(list(indexes))
    return builder.shuffle_vector(vector, vector if second is None else second, order)


def _fold(builder: Any, combine: Any, vector: Any) -> Any:
    while half := vector.type.count // 2:
        vector = combine(_pick(builder, vector, range(half)), _pick(builder, vector, range(half, 2 * half)))
    return builder.extract_element(vector, _INDEX(0))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _complex_product(builder: Any, a: Any, b: Any, *, conjugate: bool = False) -> Any:
    """Re a · b ± Im a · swapped b, which moves no number out of its own pair."""
    places = range(a.type.count)
    straight = builder.fmul(_pick(builder, a, [i & ~1 for i in places]), b)
    crossed = builder.fmul(_pick(builder, a, [i | 1 for i in places]), _pick(builder, b, [i ^ 1 for i in places]))
    alternate = [i + len(places) * (i % 2 != conjugate) for i in places]
    return _pick(builder, builder.fsub(straight, crossed), alternate, builder.fadd(straight, crossed))


def _widen(context: Any, builder: Any, value: Any, kind: Any, result: Lanes) -> Any:
    """Repeat a number, or real lanes that meet complex ones, to fill `result`."""
    vector = context.get_value_type(result)
    if isinstance(kind, types.Complex):
        parts = (builder.extract_value(value, index) for index in (0, 1))
        real, imag = (_widen(context, builder, part, kind.underlying_float, result) for part in parts)
        return _pick(builder, real, [i + vector.count * (i % 2) for i in range(vector.count)], imag)
    if not isinstance(kind, Lanes):
        first = builder.insert_element(vector(None), context.cast(builder, value, kind, result.part), _INDEX(0))
        return _pick(builder, first, [0] * vector.count)
    return value if kind == result else _pick(builder, value, [i // 2 for i in range(vector.count)])


def _define(function: Any, instruction: Any, *aliases: Any) -> None:
    """Teach numba a function of lanes and lanes, or of lanes and a number."""

    def result_type(a: Any, b: Any) -> Any:
        return max((kind for kind in (a, b) if isinstance(kind, Lanes)), key=lambda k: k.is_complex, default=None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        a, b = (_widen(context, builder, *pair, signature.return_type) for pair in pairs)
        both_complex = all(isinstance(getattr(kind, "number", kind), types.Complex) for kind in signature.args)
        return (_complex_product if function is operator.mul and both_complex else instruction)(builder, a, b)

    for name in (function, *aliases):
        type_callable(name)(lambda _: result_type)
        for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(name, *operands)(generate)


def _define_unary(function: Any, llvm_name: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, vector = signature.return_type, arguments[0].type
        name = f"llvm.{llvm_name}.v{vector.count}f{kind.part.bitwidth}"
        callee = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector]), name)
        return builder.call(callee, arguments)

    type_callable(function)(lambda _: lambda value: value if isinstance(value, Lanes) else None)
    lower_builtin(function, Lanes)(generate)


_define(operator.add, ir.IRBuilder.fadd, operator.iadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul, operator.imul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(max, _larger)
_define(min, _smaller)
_define_unary(abs, "fabs")
_define_unary(math.sqrt, "sqrt")
