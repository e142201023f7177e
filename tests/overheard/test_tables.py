import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from overheard import table_formats
from overheard.errors import InputError
from overheard.tables import read_table, save_csv, write_csv


def read(folder, content, name="table.csv", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / name, **options)


@given(
    values=st.lists(st.lists(st.none() | st.integers(0, 9), min_size=2, max_size=2), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    top=st.sampled_from(["", "\ufeff", "Trial 3; spring, final\n\n", "Scores{0}{0}\n", "sep={0}\n"]),
    missing=st.sampled_from(["", "NA", " n/a "]),
    blank=st.sampled_from(["", "\n", "{0}{0}\n"]),
    tail=st.sampled_from(["", "{0}"]),
)
def test_any_way_of_saving_gives_the_same_table(
    tmp_path_factory, values, delimiter, newline, top, missing, blank, tail
):
    rows = [
        ["ID", "a", " b"],
        *(["x", *(missing if cell is None else str(cell) for cell in row)] for row in values),
    ]
    text = top + "".join(delimiter.join(row) + tail + "\n" + blank for row in rows)
    table = read(tmp_path_factory.getbasetemp(), text.format(delimiter).replace("\n", newline), expect=["id"])
    assert list(table.columns) == ["ID", "a", "b"]
    np.testing.assert_array_equal(
        np.transpose([table.numbers("A"), table.numbers("b")]), np.array(values, float)
    )


@pytest.mark.parametrize("top", ["", "Monday\n", "A trace, taken on Monday\n\n"])
def test_a_single_column(tmp_path, top):
    table = read(tmp_path, top + "Arrivals\n1\n0\n\n2\n", expect=["arrivals"])
    assert table.numbers("arrivals").tolist() == [1, 0, 2]


@pytest.mark.parametrize("expect", [[], ["arrivals"]])
@pytest.mark.parametrize(
    "content", [pd.DataFrame({"arrivals": [0, 0, 2]}).to_csv(), '"","arrivals"\n"1",0\n"2",0\n"3",2\n']
)
def test_the_unnamed_index_of_pandas_and_r(tmp_path, content, expect):
    table = read(tmp_path, content, expect=expect)
    assert list(table.columns) == ["", "arrivals"]
    assert table.numbers("arrivals").tolist() == [0, 0, 2]


def test_a_single_column_keeps_its_empty_cells(tmp_path):
    column = [np.nan, 1, np.nan, 2, np.nan]
    table = read(tmp_path, pd.DataFrame({"a": column}).to_csv(index=False), expect=["a"])
    np.testing.assert_array_equal(table.numbers("a"), column)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    def rows():
        yield [2]
        raise OSError("disk full")

    save_csv(tmp_path / "a.csv", ["a"], [[1]])
    with pytest.raises(OSError, match="disk full"):
        save_csv(tmp_path / "a.csv", ["a"], rows())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a\n1\n"]


def test_decimal_commas(tmp_path):
    assert read(tmp_path, "a;b\n1,5;2,0\n0,25;1\n").numbers("a").tolist() == [1.5, 0.25]


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet("scores")
    for row in ([], [None, "Title"], [None, "id", "a"], [None, 7, 1.0], [None, 8, None], [None, 9, "oops"]):
        sheet.append(row)
    workbook.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx")
    assert table.texts("id") == ["7", "8", "9"]
    with pytest.raises(InputError, match="row 6, column 'a': 'oops'"):
        table.numbers("a")
    workbook.copy_worksheet(sheet)
    workbook.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        read_table(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx", sheet="scores").columns == table.columns


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n\n1\n", "row 4: 1 cells"),
        ("a,b\n1,2\n1,2,3\n", "row 3: 3 cells"),
        ("a,A\n1,2\n", "two columns are named"),
        ("a,,b\n1,2,3\n", "column 2 has values but no name"),
        ("b,c\n1,2\n", "no column 'a'"),
        ("a;b\n1;2\n1,000;2\n", "row 3, column 'a'.*thousands"),
        ("a,b\n1_0,2\n", "not a number"),
        ("a,b\ninf,2\n", "not a number"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_refusals_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content).numbers("a")


def test_unreadable_files(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cannot read"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="not a readable workbook"):
        read(tmp_path, "a,b\n1,2\n", "text.xlsx")
    monkeypatch.setattr(table_formats, "MAX_FILE_BYTES", 4)
    with pytest.raises(InputError, match="larger than the limit"):
        read(tmp_path, "a,b\n1,2\n")


def test_written_text_cannot_start_a_formula():
    stream = io.StringIO()
    write_csv(stream, ["=head"], [["=1+1", "@x", " -cmd", "a\r=b", "-3", -2.5, None, float("nan")]])
    assert list(csv.reader(io.StringIO(stream.getvalue()))) == [
        ["'=head"],
        ["'=1+1", "'@x", "' -cmd", "a\n=b", "-3", "-2.5", "", ""],
    ]
