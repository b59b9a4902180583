"""Makes an entry one piece of machine code, with its own copies of the kernels under it.

numba would optimise each kernel alone, once more in every caller above it, and turn every copy into machine code. That
takes half of the compiler's time. The copies also get the same public name, and the first one loaded wins, so a process
that had just compiled would run other code than one that loaded the cache, and round differently.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class SelfContainedCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _SelfContainedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class InnerCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _InnerLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _InnerLibrary(_Library):
    """Only keeps a kernel's code for the entries. There is nothing to run, and so no Python environment to set."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _SelfContainedLibrary(_Library):
    def finalize(self) -> None:
        self._linking_libraries = list(dict.fromkeys(_called_by(self)))
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Only numba's second round of passes: the first serves reference counts, and kernels have none."""
        made = self._codegen._module_pass_manager()
        passes, *builder = made if isinstance(made, tuple) else [made]  # numba 0.61 has no builder
        passes.run(self._final_module, *builder)
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal


def _called_by(library: Any) -> Iterator[Any]:
    """Callers come before those they call, since the linker takes only what is already asked for."""
    for called in dict.fromkeys(library._linking_libraries):
        yield called
        if isinstance(called, _InnerLibrary):
            yield from _called_by(called)
