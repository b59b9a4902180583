import pickle
import re
from pathlib import Path

import pytest

import aec
from aec.cli import main
from aec.cli.printing import as_typed
from aec.errors import InputError, Parameter
from aec.settings import Settings

ADVICE = InputError(
    "`a {b} --c.wav`: use ", Parameter("domain", "time"), Parameter("tail_ms", 64), " or ", Parameter("force", True)
)


def test_an_error_names_its_parameter():
    with pytest.raises(InputError, match=r"^tail_ms must be") as raised:
        Settings(tail_ms=1)
    assert raised.value.parameter == "tail_ms"
    assert as_typed(raised.value, main.commands["cancel"]).startswith("--tail-ms must be")


def test_advice_is_worded_for_its_reader_and_a_file_name_is_left_alone():
    for error in (ADVICE, pickle.loads(pickle.dumps(ADVICE))):
        assert str(error) == "`a {b} --c.wav`: use domain='time', tail_ms=64 or force=True"
        assert as_typed(error, main.commands["cancel"]) == "`a {b} --c.wav`: use --domain time --tail-ms 64 or --force"


def test_the_library_words_no_option_of_the_command_line():
    flags = {flag for command in main.commands.values() for option in command.params for flag in option.opts}
    sources = [path for path in Path(aec.__file__).parent.rglob("*.py") if path.parent.name != "cli"]
    texts = {path: re.sub(r"aec \w+( --[a-z-]+)+", "", path.read_text("utf-8")) for path in sources}  # a whole command
    found = {(path.name, word) for path, text in texts.items() for word in re.findall(r"--[a-z-]+", text)}
    assert not {(name, word) for name, word in found if word in flags}
