import csv
import io
from itertools import count, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kenpin.formats.spreadsheet import csv_lines


def opened(rows):
    return list(csv.reader(io.StringIO(b"".join(csv_lines(rows)).decode("utf-8-sig"), newline="")))


def test_the_file_has_one_byte_order_mark_and_windows_line_ends():
    rows = [["label", "count"], ["みかん", 3], [None, -1.5]]
    assert b"".join(csv_lines(rows)).decode() == "\ufefflabel,count\r\nみかん,3\r\n,-1.5\r\n"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t1", "\r=1", "＝1+1"])
def test_text_that_looks_like_a_formula_stays_text(text):
    assert opened([[text]]) == [[f"'{text}"]]


def test_rows_are_written_as_they_come():
    assert list(islice(csv_lines([number] for number in count()), 1, 3)) == [b"1\r\n", b"2\r\n"]


@given(st.lists(st.lists(st.text(), min_size=1, max_size=3), max_size=3))
def test_any_text_comes_back_in_its_own_cell(rows):
    for row, read in zip(rows, opened(rows), strict=True):
        for text, cell in zip(row, read, strict=True):
            assert cell in (text, f"'{text}")
            assert not cell.startswith(tuple("=+-@"))
