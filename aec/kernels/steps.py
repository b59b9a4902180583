"""The large parts of an entry, which are compiled side by side, cached apart, and called by their addresses.

So the first run uses several cores, entries share the machine code of their steps, and an edit recompiles one step.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic
from numpy.typing import NDArray

from aec.kernels.jit import specialise
from aec.kernels.pinning import Table
from aec.kernels.workers import Job, compile_side_by_side

Addresses = NDArray[np.intp]
Steps = tuple[Callable[[Any], None], ...]  # each is a `jit.step`


@intrinsic
def run(typing_context: Any, address: Any, state: Any) -> Any:
    """Call a step on the pinned state that it was compiled for."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        calls = context.call_conv
        function = builder.inttoptr(arguments[0], calls.get_function_type(types.none, (state,)).as_pointer())
        status, _ = calls.call_function(builder, function, types.none, (state,), arguments[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            calls.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(types.intp, state), generate


def bind(entry: Any, steps: Steps, table: Table, kind: Any, *examples: Any) -> Callable[..., Any]:
    """`specialise` an entry, and give it its first three arguments: a pinned state, and the addresses of `steps`."""
    arguments = table, kind, np.zeros(0, np.intp), *examples
    addresses = _addresses(steps, kind, Job(entry, tuple(map(numba.typeof, arguments))))
    return functools.partial(specialise(entry, *arguments), table, kind, addresses)


@functools.cache
def _addresses(steps: Steps, kind: Any, caller: Job) -> Addresses:
    jobs = [Job(step, (kind,)) for step in steps]
    with global_compiler_lock:  # a second thread waits, and starts no workers of its own
        compile_side_by_side(jobs, meanwhile=caller)
        compiled = [job.dispatcher.overloads[job.signature] for job in jobs]
        return np.array([one.library.get_pointer_to_function(one.fndesc.mangled_name) for one in compiled], np.intp)
