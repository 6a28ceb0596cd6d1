"""LabelMe: one JSON file for each image."""

import math

from msgspec import Struct

from kenpin.errors import KenpinError
from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.json_shapes import Id, Side
from kenpin.formats.sheet import Sheet, ellipse, own_image
from kenpin.shapes.annotations import Annotations, Answer


class _Shape(Struct):
    label: Id
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: Id | None = None
    mask: bytes | None = None
    score: float | None = None
    difficult: bool | None = None


class _File(Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: Side | None = None
    image_height: Side | None = None


def read(document: Document, context: Context) -> Annotations:
    sheet = Sheet(document, context)
    for raw in document.records:
        file = document.decode(raw, _File)
        with sheet.at(""):
            image = own_image(document, file.image_path, context)
            sheet.begin(Answer(image, file.image_width or None, file.image_height or None))
        for position, shape in enumerate(file.shapes, 1):
            with sheet.at(f"shape {position}"):
                _add(shape, sheet)
    return sheet.finish()


def _add(shape: _Shape, sheet: Sheet) -> None:
    label, points, kind = str(shape.label), shape.points, shape.shape_type or "polygon"
    if kind in ("polygon", "rotation", "oriented_rectangle"):
        sheet.add_polygon(label, points, score=shape.score, group=shape.group_id)
    elif kind not in ("rectangle", "circle", "mask"):
        sheet.skip(kind)
    elif len(points) < 2 or not all(math.isfinite(value) for point in points for value in point):
        raise ValueError(f"a {kind} needs two points whose coordinates are numbers")
    elif kind == "rectangle":
        # The points are kept in the order of the drag, so either corner may come first.
        xs, ys = zip(*points, strict=True)
        sheet.add(label, (min(xs), min(ys), max(xs), max(ys)), score=shape.score, difficult=bool(shape.difficult))
    elif kind == "circle":
        radius = math.dist(points[0], points[1])
        sheet.add_polygon(label, ellipse(*points[0], radius, radius), score=shape.score, group=shape.group_id)
    else:
        from kenpin.vision.images import decode

        height, width = sheet.mask_size()
        try:
            pixels = decode(shape.mask or b"").pixels[..., 0] > 0
        except KenpinError as error:
            raise ValueError("the mask is not a readable picture") from error
        left, top = (
            int(max(-limit, min(value, limit))) for value, limit in zip(points[0], (width, height), strict=True)
        )
        sheet.add_mask(label, pixels, left, top, score=shape.score)
