"""Kenpin's own annotation file, which includes the output of `kenpin detect`."""

import math
from itertools import chain
from typing import Any

import numpy as np
from msgspec import Struct

from kenpin.errors import KenpinError
from kenpin.formats.checks import checked
from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.json_shapes import (
    CAPPED,
    NO_BOX,
    Box,
    Id,
    Rle,
    Side,
    bounds,
    box_array,
    scores,
    to_mask,
    to_polygon,
)
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.outlines import Cuboid, Polygon, Shape

_BATCH_BYTES = 2**18


class _Cuboid(Struct, gc=False):
    center: tuple[float, float, float]
    size: tuple[float, float, float]
    rotation: tuple[float, float, float, float] = (0, 0, 0, 1)


class _Object(Struct, gc=False):
    label: Id
    box: Box | None = None
    confidence: float | None = None
    polygon: list[float | list[float | tuple[float, float]]] | None = None
    mask: Rle | None = None
    cuboid: _Cuboid | None = None
    crowd: bool = False
    difficult: bool = False
    area: float | None = None


class _Record(Struct, gc=False):
    image: Id
    width: Side | None = None
    height: Side | None = None
    annotator: Id | None = None
    objects: list[_Object] | None = None
    detections: list[_Object] | None = None
    capped: bool = False


def read(document: Document, context: Context) -> Annotations:
    size = 1 + _BATCH_BYTES * len(document.records) // (len(document.data) + 1)
    batches = enumerate(document.batches(_Record, size))
    return Annotations.concatenate([_read_batch(batch, n * size, document, context) for n, batch in batches])


def _read_batch(records: list[_Record], start: int, document: Document, context: Context) -> Annotations:
    answers, groups = [], []
    for number, record in enumerate(records, start + 1):
        group = record.detections if record.objects is None else record.objects
        if group is None:
            raise document.error('it has no "objects". Write "objects": [] for an empty image.', f"record {number}")
        if record.capped:
            context.notices.add(CAPPED, document.at(str(record.image)))
        annotator = None if record.annotator is None else str(record.annotator)
        answers.append(Answer(str(record.image), record.width or None, record.height or None, annotator))
        groups.append(group)
    objects = list(chain.from_iterable(groups))
    answer = np.repeat(np.arange(len(groups)), np.array([len(group) for group in groups], np.int64))

    def place(row: int) -> str:
        index = answer[row]
        position = row - np.searchsorted(answer, index) + 1
        return document.at(f"record {start + index + 1} ({answers[index].image}), object {position}")

    found = Annotations.from_columns(
        answers,
        answer,
        [str(each.label) for each in objects],
        box_array([each.box or NO_BOX for each in objects]),
        scores=scores([each.confidence for each in objects]),
    )
    # Most objects are a label, a box and a score, and are not looked at again.
    unusual = [
        row
        for row, each in enumerate(objects)
        if each.polygon is not None or each.mask or each.cuboid or each.crowd or each.difficult or each.area is not None
    ]
    for row in unusual:
        each = objects[row]
        found.crowd[row], found.difficult[row], found.areas[row] = each.crowd, each.difficult, each.area
        try:
            found.shapes[row] = shape = _shape(each, answers[answer[row]])
        except ValueError as error:
            raise KenpinError(f"{place(row)}: {error}.") from error
        if shape is None and each.polygon is not None:
            context.notices.add("Polygons of under three points could not be used", place(row))
        if each.box is None and (shape or each.polygon is not None):
            found.boxes[row] = bounds(shape) if shape else 0
    return checked(found, place, context.notices)


def _shape(found: _Object, answer: Answer) -> Shape | None:
    if found.cuboid:
        return _cuboid(found.cuboid)
    if found.mask:
        return to_mask(found.mask, answer.height, answer.width)
    return _polygon(found.polygon) if found.polygon else None


def _polygon(nested: list[Any]) -> Polygon | None:
    """One part or a list of parts, each as pairs or as x, y, x, y…"""
    first = nested[0]
    single = isinstance(first, float) or (len(first) == 2 and isinstance(first[0], float))
    try:
        parts = [np.array(part, np.float64, ndmin=1) for part in ([nested] if single else nested)]
    except ValueError as error:
        raise ValueError("the polygon is not a list of [x, y] points, nor a list of such lists") from error
    return to_polygon([part.ravel().tolist() for part in parts])


def _cuboid(found: _Cuboid) -> Cuboid:
    norm = math.hypot(*found.rotation)
    if not all(map(math.isfinite, (*found.center, *found.size, norm))) or min(*found.size, norm) <= 0:
        raise ValueError("a cuboid needs a finite centre, sizes above 0 and a quaternion that is not all zeros")
    if abs(norm - 1) < 1e-12:
        return Cuboid(found.center, found.size, found.rotation)
    x, y, z, w = (value / norm for value in found.rotation)
    return Cuboid(found.center, found.size, (x, y, z, w))
