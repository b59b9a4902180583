import json
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aec.cli.printing import figure, plain, print_json, print_table


def test_json_holds_null_for_what_is_not_a_number(capsys):
    print_json({"a": float("nan"), "b": np.array([np.inf, 1.5], np.float32), "c": (np.bool_(True), Path("x"))})
    assert json.loads(capsys.readouterr().out) == {"a": None, "b": [None, 1.5], "c": [True, "x"]}


def test_a_table_reads_no_markup_and_keeps_a_row_on_one_line(capsys):
    name = "[/red]:smile:\\[" + "long " * 40
    print_table(["Name", "dB"], [[name, "1"]])
    assert name in capsys.readouterr().out.splitlines()[1]


@given(st.text(st.characters(codec=None)))
def test_any_text_becomes_one_line_without_control_codes(text):
    shown = plain(text)
    assert len(shown.splitlines()) <= 1 and min(shown.encode(), default=32) >= 32
    assert shown == text or not text.isprintable()


def test_a_missing_figure_is_a_dash_and_zero_has_no_sign():
    assert [figure(value, "dB") for value in (None, float("nan"), -0.01, 12.34)] == ["-", "-", "0.0 dB", "12.3 dB"]
