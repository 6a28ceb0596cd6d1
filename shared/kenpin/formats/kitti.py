"""KITTI labels: cuboids in the camera's frame (x right, y down, z forward), in metres."""

import math

from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.sheet import Sheet, number, own_image
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.outlines import Cuboid


def read(document: Document, context: Context) -> Annotations:
    sheet = Sheet(document, context)
    sheet.begin(Answer(own_image(document, None, context)))
    for position, line in enumerate(document.text.splitlines(), 1):
        if fields := line.split():
            with sheet.at(f"line {position}"):
                _add(fields[0], [number(field, "a field") for field in fields[1:]], sheet)
    return sheet.finish()


def _add(label: str, values: list[float], sheet: Sheet) -> None:
    if len(values) not in (14, 15) or not all(map(math.isfinite, values)):
        raise ValueError("expected a type and 14 numbers, or 15 with a score")
    x1, y1, x2, y2, height, width, length, x, y, z, yaw = values[3:14]
    score = values[14] if len(values) == 15 else None
    if label == "DontCare":
        sheet.notice("DontCare regions are not objects, and were left out")
    elif min(height, width, length) <= 0:  # how tools that draw only in 2D fill these fields
        sheet.add(label, (x1, y1, x2, y2), score=score)
    else:
        # KITTI gives the middle of the bottom face, and a turn about the y axis.
        cuboid = Cuboid((x, y - height / 2, z), (length, height, width), (0, math.sin(yaw / 2), 0, math.cos(yaw / 2)))
        sheet.add(label, (x1, y1, x2, y2), cuboid, score=score)
