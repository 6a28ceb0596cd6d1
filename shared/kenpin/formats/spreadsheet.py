"""CSV that a spreadsheet opens as it was meant: Japanese is legible, and text is never run as a formula."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Sequence

Cell = str | int | float | None

_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


def csv_lines(rows: Iterable[Sequence[Cell]]) -> Iterator[bytes]:
    """The file, one row at a time. The header is the first of `rows`, and None is an empty cell."""
    start = codecs.BOM_UTF8  # without it Excel reads the file in the system's legacy encoding
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(map(_inert, row))
        yield start + line.getvalue().encode(errors="backslashreplace")
        start = b""


def _inert(cell: Cell) -> Cell:
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_SIGNS) or cell.startswith(("\t", "\r", "\n"))):
        return f"'{cell}"
    return cell
