"""Numbers as spreadsheets in any language write them."""

import re
import unicodedata
from collections.abc import Iterable

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_MARK = re.compile(r"([.,])\d+(?:[eE][-+]?\d+)?%?$")


class Numerals:
    """Reads "1,234" by the decimal mark that the table's other numbers show, and refuses to guess without one."""

    def __init__(self, cells: Iterable[str]) -> None:
        plain = (_DECIMAL_MARK.search(cell) for cell in cells if not _GROUPED.fullmatch(cell))
        self._marks = {found[1] for found in plain if found}

    def read(self, cell: str, what: str, *, whole: bool = False) -> float:
        text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")
        if _GROUPED.fullmatch(text):
            mark = text[-4]
            if mark == "," and len(self._marks) != 1 and not whole:
                raise ValueError(
                    f"{what} is {cell}, which could have decimals or thousands. Write it without the comma"
                )
            if (whole and not text.endswith(".000")) or self._marks == {",", "."} - {mark}:
                text = text.replace(mark, "")
        elif "," in text and "." in text:
            text = text.replace(min(",.", key=text.rindex), "")
        text = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", "", text).replace(",", ".")
        try:
            return float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            raise ValueError(f"{what} is {f'{cell[:40]!r}, not a number' if cell else 'missing'}") from None
