"""Moving an array's contents inside a kernel."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from aec.kernels.checks import refuse_if


@intrinsic
def copy(typing_context: Any, source: Any, target: Any) -> Any:
    """Fill `target` from the start of `source`; they may overlap. Slice assignment would allocate."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        old, new = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args, arguments, strict=True)
        )
        refuse_if(context, builder, builder.icmp_signed("<", old.nitems, new.nitems), "copy: the source is too short")
        cgutils.raw_memmove(builder, new.data, old.data, new.nitems, new.itemsize)
        return context.get_dummy_value()

    assert source.dtype == target.dtype and source.layout == target.layout == "C"
    return types.none(source, target), generate
