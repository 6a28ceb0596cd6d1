"""A CSV of boxes, as people and spreadsheets write it: one row for each object, under a header."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.json_shapes import Box
from kenpin.formats.names import is_photo
from kenpin.formats.numerals import Numerals
from kenpin.formats.sheet import Sheet, side
from kenpin.formats.sizes import resized
from kenpin.shapes.annotations import Annotations, Answer

# What a header may call each column, best first, without case, spaces or punctuation.
_SPELLINGS = {
    "image": "image filename imagename imagepath imagefile filepath file path photo img imageid "
    "画像 画像名 ファイル名 ファイル",
    "label": "label labelname classname categoryname class category name object classid categoryid ラベル クラス 品名",
    "x1": "x1 xmin minx left xtl x bboxx",
    "y1": "y1 ymin miny top ytl y bboxy",
    "x2": "x2 xmax maxx right xbr",
    "y2": "y2 ymax maxy bottom ybr",
    "cx": "cx xc xcenter centerx xcentre centrex",
    "cy": "cy yc ycenter centery ycentre centrey",
    "w": "bboxwidth boxwidth bboxw w width 幅",
    "h": "bboxheight boxheight bboxh h height 高さ",
    "width": "imagewidth imgwidth imgw width 幅",
    "height": "imageheight imgheight imgh height 高さ",
    "score": "confidence score conf probability 信頼度 スコア",
    "annotator": "annotator rater raterid reviewer worker 作業者",
    "crowd": "crowd iscrowd",
    "difficult": "difficult",
}
_CORNERS, _CORNER_AND_SIZE, _CENTRE_AND_SIZE = ("x1", "y1", "x2", "y2"), ("x1", "y1", "w", "h"), ("cx", "cy", "w", "h")
_TITLE_ROWS = 30
_TOTALS = ("total", "sum", "合計")
_BLANK = ("", "-", "na", "n/a", "#n/a", "null", "none")
_FLAGS = {"1": True, "true": True, "yes": True, "y": True} | dict.fromkeys(("0", "false", "no", "n", *_BLANK), False)

Row = dict[str, str]


def read(document: Document, context: Context) -> Annotations:
    try:
        layout, rows = _table(document)
    except csv.Error as error:
        raise document.error(f"not valid CSV: {error}.") from error
    rows = _without_footers(rows, document, context)
    if rows and "label" not in rows[0][1]:
        context.notices.add('No column gives a label, so every label is "object"', document.name)
    numerals = Numerals({row[name] for _, row in rows for name in (*layout, "score") if name in row})
    sheet, boxes = Sheet(document, context), {}
    images: dict[str, tuple[int | None, int | None]] = {}
    for line, row in rows:
        with sheet.at(f"line {line}"):
            if not row["image"]:
                raise ValueError("it names no image")
            known = images.setdefault(row["image"], (None, None))
            if (size := _size(row, numerals)) != (None, None):
                if known not in ((None, None), size):
                    raise ValueError(f"{row['image']} has another size on an earlier line")
                images[row["image"]] = size
            if any(row[name].lower() not in _BLANK for name in layout):
                boxes[line] = _box(layout, [numerals.read(row[name], name) for name in layout])
    # No real box is under a pixel wide and high, so a table of nothing else is in fractions of the image.
    fractional = bool(boxes) and all(abs(value) < 1.5 for box in boxes.values() for value in box)
    if fractional:
        context.notices.add("No coordinate is much above 1, so they were read as fractions of the image", document.name)
    for line, row in rows:
        with sheet.at(f"line {line}"):
            answer = Answer(row["image"], *images[row["image"]], row.get("annotator") or None, fractional=fractional)
            _add(row, boxes.get(line), answer, numerals, sheet)
    found = sheet.finish()
    sized = (replace(each, fractional=False) if each.width and each.height else each for each in found.answers)
    return resized(found, tuple(sized)) if fractional else found


def _without_footers(rows: list[tuple[int, Row]], document: Document, context: Context) -> list[tuple[int, Row]]:
    """A total or a remark under the table must not become an image."""
    photos_named = all(is_photo(row["image"]) for _, row in rows if row.get("label"))
    kept = []
    for line, row in rows:
        stray = photos_named and "label" in row and not is_photo(row["image"])
        if not row.get("label") and (stray or row["image"].lower() in _TOTALS):
            context.notices.add(
                "Rows that name neither a photo nor a label were passed over", document.at(f"line {line}")
            )
        else:
            kept.append((line, row))
    return kept


def _add(row: Row, box: Box | None, answer: Answer, numerals: Numerals, sheet: Sheet) -> None:
    sheet.begin(answer, again=True)
    if box is not None:
        score = row.get("score", "")
        sheet.add(
            row.get("label", "object"),
            box,
            score=None if score.lower() in _BLANK else numerals.read(score, "the confidence"),
            crowd=_flag(row, "crowd"),
            difficult=_flag(row, "difficult"),
        )
    elif row.get("label", "").lower() not in _BLANK:
        sheet.notice("Rows with a label but no box were left out")


def _table(document: Document) -> tuple[tuple[str, ...], list[tuple[int, Row]]]:
    for delimiter in ",;\t|":
        lines = csv.reader(io.StringIO(document.text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for header in islice(lines, _TITLE_ROWS):
            columns = _columns(header, document)
            for layout in (_CORNERS, _CORNER_AND_SIZE, _CENTRE_AND_SIZE):
                if {"image", *layout} <= columns.keys():
                    if layout is not _CORNERS:  # "width" is then the box's, and the image's only if both are there
                        for of_image, of_box in (("width", "w"), ("height", "h")):
                            if columns.get(of_image) == columns[of_box]:
                                del columns[of_image]
                    numbered = ((lines.line_num, cells) for cells in lines)
                    return layout, list(_rows(numbered, header, columns, document))
    raise document.error(
        "no row is the header of a table of boxes. Name the columns image, label, and x1, y1, x2, y2 "
        "(or x, y, w, h, or cx, cy, w, h)."
    )


def _columns(header: list[str], document: Document) -> dict[str, int]:
    plain = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", unicodedata.normalize("NFKC", cell[:80]).lower()) for cell in header]
    columns = {}
    for name, spellings in _SPELLINGS.items():
        if spelling := next((each for each in spellings.split() if each in plain), None):
            if plain.count(spelling) > 1:
                raise document.error(f'two columns are called "{spelling}".')
            columns[name] = plain.index(spelling)
    return columns


def _rows(
    lines: Iterator[tuple[int, list[str]]], header: list[str], columns: dict[str, int], document: Document
) -> Iterator[tuple[int, Row]]:
    for line, cells in lines:
        if cells == header or not "".join(cells).strip():
            continue
        if "".join(cells[len(header) :]).strip():
            raise document.error(
                "it has more cells than the header. Put quotes round a value that holds the separator.", f"line {line}"
            )
        cells += [""] * (len(header) - len(cells))
        row = {name: cells[column].strip() for name, column in columns.items()}
        for name in ("image", "label"):
            if row.get(name, "").startswith("'"):  # how a name that looks like a formula is kept as text
                row[name] = re.sub(r"^'(?=\s*[-+=@－＋＝＠])", "", row[name])
        yield line, row


def _size(row: Row, numerals: Numerals) -> tuple[int | None, int | None]:
    width, height = (
        None if row.get(name, "").lower() in _BLANK else side(numerals.read(row[name], name, whole=True), name)
        for name in ("width", "height")
    )
    return width, height


def _box(layout: tuple[str, ...], values: list[float]) -> Box:
    a, b, c, d = values
    if layout is _CENTRE_AND_SIZE:
        return a - c / 2, b - d / 2, a + c / 2, b + d / 2
    return (a, b, c, d) if layout is _CORNERS else (a, b, a + c, b + d)


def _flag(row: Row, name: str) -> bool:
    flag = _FLAGS.get(row.get(name, "").lower())
    if flag is None:
        raise ValueError(f"{name} is {row[name][:40]!r}, neither true nor false")
    return flag
