"""CVAT's XML for images."""

from collections import Counter
from xml.etree.ElementTree import Element

import numpy as np

from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.markup import parse_xml
from kenpin.formats.sheet import Sheet, corners, ellipse, number, side, turned
from kenpin.shapes.annotations import Annotations, Answer


def read(document: Document, context: Context) -> Annotations:
    root, sheet = parse_xml(document), Sheet(document, context)
    if root.find("track") is not None:
        raise document.error('it holds video tracks. Export it from CVAT as "CVAT for images".')
    images = root.findall("image")
    repeats = Counter(image.get("name") for image in images)
    for image in images:
        name = image.get("name", "")
        if repeats[name] > 1 and image.get("subset"):
            name = f"{image.get('subset')}/{name}"
        with sheet.at(f"image {name or image.get('id')}"):
            if not name:
                raise ValueError("it has no name")
            width, height = (side(number(image.get(each, "0"), each), each) for each in ("width", "height"))
            sheet.begin(Answer(name, width, height))
        for position, shape in enumerate(image, 1):
            with sheet.at(f"image {name}, shape {position}"):
                _add(shape, sheet)
    labels = (label for label in root.iterfind("meta/*/labels/label") if label.find("parent") is None)
    return sheet.finish(filter(None, (label.findtext("name") for label in labels)))


def _add(shape: Element, sheet: Sheet) -> None:
    def numbers(*names: str) -> list[float]:
        return [number(shape.get(name), name) for name in names]

    label, rotation = shape.get("label", ""), number(shape.get("rotation", "0"), "rotation")
    if shape.tag == "box":
        x1, y1, x2, y2 = numbers("xtl", "ytl", "xbr", "ybr")
        if rotation:
            sheet.add_polygon(label, turned(corners((x1, y1, x2, y2)), rotation, (x1 + x2) / 2, (y1 + y2) / 2))
        else:
            sheet.add(label, (x1, y1, x2, y2))
    elif shape.tag == "polygon":
        points = [number(value, "a point") for value in shape.get("points", "").replace(";", ",").split(",") if value]
        group = shape.get("group_id", "0")
        sheet.add_polygon(label, points, group=None if group == "0" else group)
    elif shape.tag == "ellipse":
        x, y, x_radius, y_radius = numbers("cx", "cy", "rx", "ry")
        sheet.add_polygon(label, turned(ellipse(x, y, x_radius, y_radius), rotation, x, y))
    elif shape.tag == "mask":
        left, top, width, height = (
            side(value, "the mask's place") or 0 for value in numbers("left", "top", "width", "height")
        )
        runs = [int(run) for run in shape.get("rle", "").split(",")]
        rows, columns = sheet.mask_size()
        if sum(runs) != width * height or min(runs) < 0 or height > rows + 1 or width > columns + 1:
            raise ValueError(f"the mask's runs do not fill a {width}x{height} part of the image")
        sheet.add_mask(label, np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width), left, top)
    else:
        sheet.skip(shape.tag)
