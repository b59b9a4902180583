"""Makes an entry call its own copies of the kernels under it.

numba compiles each kernel alone, and again as part of its entry, where LLVM may order its sums otherwise. Both copies
get the same public name, and the first one loaded wins. So a process that had just compiled would run other machine
code than one that loaded the cache, and round differently.

The copy that stands alone is then never run, so no time is spent on its machine code.
"""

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


class _InnerLibrary(JITCodeLibrary):
    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a whole copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = Linkage.available_externally
        super()._finalize_final_module()


class _SelfContainedLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
