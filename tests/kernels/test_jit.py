"""The cache of compiled entries. Each `Program.run` imports its modules afresh, as a new process would."""

import importlib
import signal
import sys
import tempfile

import pytest
from llvmlite.binding import Linkage
from numba.core import config
from numba.core.codegen import JITCodeLibrary

from aec.errors import RunError
from aec.kernels import cache

SOURCES = {
    "toy_limits": "LIMIT = 2\nHELP = 'a limit'\n",
    "toy_parts": '''
from typing import NamedTuple
import toy_limits
from aec.kernels.jit import kernel
from aec.kernels.lanes import keep_rolled

class Pair(NamedTuple):
    first: int
    second: int

@kernel
def scaled(x, extra=0):
    """Doubles."""
    keep_rolled()
    return x * toy_limits.LIMIT + extra

@kernel
def unused(x):
    return x - 1
''',
    "toy": """
from aec.kernels.jit import entry
from toy_parts import Pair, scaled

@entry
def main(pair):
    return scaled(pair.first)
""",
}


class Program:
    def __init__(self, folder):
        self.folder = folder
        for name, source in SOURCES.items():
            (folder / f"{name}.py").write_text(source)

    def edit(self, name, old, new):
        path = self.folder / f"{name}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def run(self):
        """The result, and whether it took a compilation."""
        for name in SOURCES:
            sys.modules.pop(name, None)
        toy = importlib.import_module("toy")
        self.entry = toy.main
        return toy.main(toy.Pair(10, 20)), bool(toy.main.stats.cache_misses)

    def files(self):
        return list(self.folder.rglob("*.kernel*"))


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)  # or reloading the settings would bring it back
    program = Program(tmp_path)
    assert program.run() == (20, True)
    return program


@pytest.mark.parametrize(
    "edit",
    [
        ("toy_limits", "a limit", "another help text"),
        ("toy_parts", "Doubles.", "Twice as much."),
        ("toy_parts", "x - 1", "x - 2"),
        ("toy", "@entry", "# A comment moves the lines.\n\n@entry"),
    ],
)
def test_an_edit_that_cannot_change_the_machine_code_compiles_nothing(program, edit):
    program.edit(*edit)
    assert program.run() == (20, False)


@pytest.mark.parametrize(
    ("edit", "result"),
    [
        (("toy_limits", "LIMIT = 2", "LIMIT = 3"), 30),
        (("toy_parts", "x * toy", "x + toy"), 12),
        (("toy_parts", "extra=0", "extra=5"), 25),
        (("toy", "pair.first", "pair.second"), 40),
    ],
)
def test_an_edit_under_an_entry_recompiles_it_and_removes_the_outdated_file(program, edit, result):
    [outdated] = program.files()
    program.edit(*edit)
    assert program.run() == (result, True)
    assert program.run() == (result, False)
    assert len(program.files()) == 1 and not outdated.exists()


def test_reordering_the_fields_of_an_argument_recompiles(program):
    program.edit("toy_parts", "first: int\n    second: int", "second: int\n    first: int")
    assert program.run() == (40, True)


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda whole: whole[: len(whole) // 2], lambda whole: whole[:999] + bytes(999) + whole[1998:]],
    ids=["empty", "cut off", "zeroed in part"],
)
def test_a_damaged_file_is_compiled_anew(program, damage):
    [file] = program.files()
    file.write_bytes(damage(file.read_bytes()))
    assert program.run() == (20, True)
    assert program.run() == (20, False)


@pytest.mark.parametrize("named", [False, True])
def test_a_read_only_cache_is_still_read(program, monkeypatch, tmp_path, named):
    def refuse(**_):
        raise PermissionError

    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "named") * named)
    program.run()
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # numba's trial of a folder; root could write anywhere
    assert program.run() == (20, False)


def test_a_file_that_cannot_be_written_only_costs_time_unless_it_must_be_kept(program, monkeypatch):
    monkeypatch.setattr(cache, "_failures", [])
    [file] = program.files()
    file.unlink()
    file.mkdir()
    assert program.run() == (20, True)
    assert program.files() == [file]
    with pytest.raises(RunError, match="could not be saved"):
        cache.require_kept()


def test_code_with_bounds_checks_is_kept_apart(program, monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    config.reload_config()
    assert program.run() == (20, True)
    monkeypatch.delenv("NUMBA_BOUNDSCHECK")
    config.reload_config()
    assert program.run() == (20, False)


def test_only_a_run_that_compiles_says_so(program, caplog):
    cache._announce_compiling.cache_clear()
    caplog.clear()
    program.run()
    assert not caplog.messages
    program.files()[0].unlink()
    program.run()
    assert caplog.messages == ["Compiling for this machine; later runs start at once."]


def test_an_entry_calls_its_own_copy_of_a_kernel_whatever_else_is_loaded(program):
    [compiled] = program.entry.overloads.values()
    copies = [function for function in compiled.library.get_defined_functions() if "scaled" in function.name]
    assert copies and all(function.linkage == Linkage.internal for function in copies)


@pytest.mark.parametrize("compiling", [False, True])
def test_ctrl_c_inside_a_callback_of_the_compiler_is_not_lost(program, monkeypatch, compiling):
    class InterruptedOnce:
        """LLVM's callback reads this attribute, and ctypes drops what a callback raises."""

        pending = True

        def __get__(self, library, _):
            if self.pending and sys._getframe(1).f_code.co_name == "_object_getbuffer_hook":
                self.pending = False
                signal.raise_signal(signal.SIGINT)
            return vars(library).get("caching", False)

        def __set__(self, library, value):
            vars(library)["caching"] = value

    if compiling:
        program.files()[0].unlink()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(JITCodeLibrary, "_object_caching_enabled", InterruptedOnce())
        program.run()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert program.run() == (20, compiling)
