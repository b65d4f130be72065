import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from olives import OlivesError
from olives.core.tables import csv_text, read_table


def read(text):
    Path("t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(Path("t.csv"), ("low", "normal"))


@pytest.mark.parametrize(
    "text",
    [
        "low,normal\na b,é\n",
        "\ufeffLow; NORMAL ;;\r\n;;;\r\na b; é;;\r\n\r\n",
        'Shoot, day 1\n\n"low"\t"normal"\ra b\té',
        "sep=;\nnormal;low\né;a b\n",
    ],
)
def test_a_table_as_people_save_it(text):
    assert [row.cells for row in read(text)] == [{"low": "a b", "normal": "é"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\nlow,normal\n\na,b,1,8\n", "line 4: it has more cells"),
        ("low,normal,Low\n", "line 1: the column low is there twice"),
        ("dark,bright\n", "no line names the columns low, normal"),
        ("low,normal\né,b".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_explained(text, message):
    with pytest.raises(OlivesError, match=rf"t\.csv.*{message}"):
        read(text)


@given(st.text(',;"\t\r\n\x00 ab'))
def test_any_text_gives_rows_with_cells_or_our_error(text):
    with contextlib.suppress(OlivesError):
        assert all(row.cells.keys() <= {"low", "normal"} and row.line > 1 for row in read("low,normal\n" + text))


def test_text_never_becomes_a_formula():
    assert csv_text(["name", "x"], [["=1+1", -2.5], ["@a,b", ""]]) == "name,x\n'=1+1,-2.5\n\"'@a,b\",\n"
