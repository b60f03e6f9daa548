import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpen_jax.core import sheets
from dpen_jax.core.errors import UserError
from dpen_jax.core.sheets import read_sheet, sheet_writer

CLEAN = "subject,x_px\n007,1.5\nZoë,\n"


def read(tmp_path, content):
    path = tmp_path / "sheet.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_sheet(path, ("subject", "x_px"))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "subject;x_px\n007;1,5\nZoë;\n",
        'subject,x_px\n007,"1,5"\nZoë,NA\n',
        "sep=;\n Subject ;X Px\n007 ; 1.5\nZoë\n",
        "Study of subject groups, 2026\n\nsubject,x_px,,\n\n007,1.5,,\n,,,\nZoë,,,\n\n",
        "subject,x_px\n007,1.5\nsubject,x_px\nZoë,\n",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    sheet = read(tmp_path, content)
    assert sheet.text("subject") == ["007", "Zoë"]
    np.testing.assert_equal(sheet.numbers("x_px"), [1.5, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("subject,y_px\na,1\n", "no column named x_px"),
        ("subject,x_px,X px\na,1,2\n", "two columns named x_px"),
        ("subject,x_px\na,1,5\n", "line 2: 3 cells"),
        ('subject,x_px\na,"1,234"\n', "line 2.*decimals or thousands"),
        ("subject;x_px\na;1,5\nb;1.234\n", "decimals or thousands"),
        ("subject,x_px\n\na,12 px\n", "line 3: x_px is '12 px'"),
        ("subject,x_px\na,inf\n", "infinite"),
        ('subject,x_px\n"a,1\nb,2\n', "unclosed quote"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_the_cause_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content).numbers("x_px")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sheets.MAX_BYTES + 1)
    with pytest.raises(UserError, match="the limit for a table"):
        read_sheet(tmp_path / "huge.csv", ("subject",))


names = st.text(st.sampled_from('ab0é ,;\t"\n=+-@<'), min_size=1).filter(lambda name: name == name.strip())


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(names, st.floats(-1e6, 1e6) | st.just(math.nan)), min_size=1))
def test_what_is_written_reads_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    with sheet_writer(path, ("subject", "x_px")) as write_row:
        for row in rows:
            write_row(row)
    sheet = read_sheet(path, ("subject", "x_px"))
    assert sheet.text("subject") == [name for name, _ in rows]
    np.testing.assert_allclose(sheet.numbers("x_px"), [x for _, x in rows], atol=1e-6)


def test_text_is_not_written_as_a_formula(tmp_path):
    with sheet_writer(tmp_path / "out.csv", ("subject", "x_px")) as write_row:
        write_row(("=1+1", -2.0))
    assert (tmp_path / "out.csv").read_text() == "subject,x_px\n'=1+1,-2\n"


def test_a_zero_filled_tail_is_refused_without_being_loaded(tmp_path):
    with (tmp_path / "crashed.csv").open("wb") as file:
        file.write(CLEAN.encode() * 50)
        file.truncate(200 * 2**20)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="damaged"):
            read_sheet(tmp_path / "crashed.csv", ("subject",))
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()
