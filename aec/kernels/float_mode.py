"""Flushes denormal floats to zero while a kernel runs.

Every smoothed power decays through the denormals in digital silence, and x86 processors can take a
hundred times longer over those. Arm processors do not slow down, so there this does nothing.
"""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_FLUSH_BITS = 0x8040  # of the MXCSR register: flush results to zero, and read denormals as zero
_WORD = ir.IntType(32)


def _access_register(builder: Any, instruction: str, value: Any) -> Any:
    cell = cgutils.alloca_once_value(builder, value)
    if _IS_X86:
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.x86.sse.{instruction}")
        builder.call(function, [builder.bitcast(cell, cgutils.voidptr_t)])
    return builder.load(cell)


@intrinsic
def flush_denormals(typing_context: Any) -> Any:
    """Start flushing, and return the mode to restore."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mode = _access_register(builder, "stmxcsr", _WORD(0))
        _access_register(builder, "ldmxcsr", builder.or_(mode, _WORD(_FLUSH_BITS)))
        return mode

    return types.uint32(), generate


@intrinsic
def restore_float_mode(typing_context: Any, mode: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _access_register(builder, "ldmxcsr", arguments[0])

    return types.uint32(types.uint32), generate
