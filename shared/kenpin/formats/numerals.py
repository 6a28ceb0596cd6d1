"""Numbers as spreadsheets in any language write them."""

import re
import unicodedata
from collections.abc import Set

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_MARK = re.compile(r"([.,])\d+(?:[eE][-+]?\d+)?%?$")


class Numerals:
    """Reads "1,234" and "1.234" by the decimal mark that the table's other numbers show, and never guesses."""

    def __init__(self, cells: Set[str]) -> None:
        self._marks: set[str] = set()
        has_whole = False
        for cell in cells:
            if _GROUPED.fullmatch(cell):
                # No image is 100,000 pixels wide, so this is not a thousands mark.
                self._marks.update(cell[-4] if len(cell.lstrip("+-")) == 7 else "")
            elif found := _DECIMAL_MARK.search(cell):
                self._marks.add(found[1])
            else:
                has_whole |= cell.isdecimal()
        if not self._marks and not has_whole and not any("," in cell for cell in cells):
            self._marks.add(".")  # every number has three decimals

    def read(self, cell: str, what: str, *, whole: bool = False) -> float:
        if cell[-4:-3] != ".":
            try:
                return float(cell)
            except ValueError:
                pass
        text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")
        if _GROUPED.fullmatch(text):
            mark = text[-4]
            if len(self._marks) != 1 and not whole:
                raise ValueError(
                    f"{what} is {cell}, and nothing shows whether that has decimals or thousands. "
                    f"Write {cell.replace(mark, '')} or {cell.replace(mark, '.')}0"
                )
            if mark not in self._marks if self._marks else whole:
                text = text.replace(mark, "")
        elif "," in text and "." in text:
            text = text.replace(min(",.", key=text.rindex), "")
        text = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", "", text).replace(",", ".")
        try:
            return float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            raise ValueError(f"{what} is {f'{cell[:40]!r}, not a number' if cell else 'missing'}") from None
