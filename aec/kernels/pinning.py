"""Lets kernels take their state, a nest of named tuples, as one pointer.

By itself numba unpacks all of a tuple's arrays on every call from Python, and copies their
descriptions on every call between kernels. For the pipeline's hundred arrays that costs a third of
the running time and much of the compiling. So Python writes each array's address and shape to a
table once, and `state.field` in a kernel reads that table.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, models, register_model
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from aec.kernels import fingerprint

Table = NDArray[np.int64]
_WORD = ir.IntType(64)


def pin(state: Any) -> tuple[Table, Any]:
    """The two arguments of `unpin`. The table points into `state`, which the caller has to keep alive."""
    return table_of(state), _Pinned(numba.typeof(state))


def table_of(state: Any) -> Table:
    """The table alone, which is far quicker to make, for a state whose kind is known."""
    return np.fromiter(_words(state), np.int64)


@intrinsic
def unpin(typing_context: Any, table: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(table)(context, builder, arguments[0]).data

    return kind.instance_type(table, kind), generate


def _words(part: Any) -> Iterator[int]:
    if isinstance(part, tuple):
        for field in part:
            yield from _words(field)
    else:  # an array, or a record of scalars
        array = np.asarray(part)
        assert array.flags.c_contiguous
        yield from (array.ctypes.data, *array.shape)


def _word_count(kind: Any) -> int:
    return sum(map(_word_count, kind)) if isinstance(kind, types.BaseTuple) else 1 + getattr(kind, "ndim", 0)


class _Pinned(types.Type):
    """The type of a named tuple that lies in a table."""

    def __init__(self, tuple_type: Any) -> None:
        self.tuple_type = tuple_type
        # numba tells types apart by their names.
        super().__init__(f"Pinned{tuple_type.instance_class.__name__}_{fingerprint.of_type(tuple_type)}")

    @functools.cache  # noqa: B019 (numba keeps its types for good)
    def field(self, name: str) -> tuple[Any, int]:
        """A field's type, and its place in the table."""
        index = self.tuple_type.fields.index(name)
        kind, offset = self.tuple_type[index], sum(map(_word_count, self.tuple_type.types[:index]))
        return _Pinned(kind) if isinstance(kind, types.BaseTuple) else kind, offset


@register_model(_Pinned)
class _PinnedModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@infer_getattr
class _PinnedFields(AttributeTemplate):
    key = _Pinned

    def generic_resolve(self, pinned: _Pinned, name: str) -> Any:
        return pinned.field(name)[0]


@lower_getattr_generic(_Pinned)
def _read_field(context: Any, builder: Any, pinned: _Pinned, table: Any, name: str) -> Any:
    kind, offset = pinned.field(name)
    if isinstance(kind, _Pinned):
        return builder.gep(table, [_WORD(offset)])
    words = [builder.load(builder.gep(table, [_WORD(offset + index)])) for index in range(_word_count(kind))]
    for word in words:  # the table never changes, so these reads can move out of loops
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    address, *shape = words
    if isinstance(kind, types.Record):
        return builder.inttoptr(address, context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(address, array.data.type)
    populate_array(array, data, shape, cgutils.pack_array(builder, strides), strides[-1], meminfo=None)
    return array._getvalue()
