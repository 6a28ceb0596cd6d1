"""Kenpin's own annotation file, which includes the output of `kenpin detect`."""

import math
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from msgspec import Struct

from kenpin.errors import KenpinError
from kenpin.formats.checks import checked
from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.json_shapes import (
    NO_BOX,
    Box,
    Id,
    Rle,
    Side,
    bounds,
    box_array,
    optional,
    scores,
    to_mask,
    to_polygon,
)
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.outlines import Cuboid, Polygon, Shape

_BATCH_BYTES = 2**20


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
    error: str | None = None


def read(document: Document, context: Context) -> Annotations:
    size = 1 + _BATCH_BYTES * len(document.records) // (len(document.data) + 1)
    batches = enumerate(document.batches(_Record, size))
    return Annotations.concatenate([_read_batch(batch, n * size, document, context) for n, batch in batches])


def _read_batch(records: list[_Record], start: int, document: Document, context: Context) -> Annotations:
    answers, groups, numbers = [], [], []
    for number, record in enumerate(records, start + 1):
        group = record.detections if record.objects is None else record.objects
        if group is not None:
            annotator = None if record.annotator is None else str(record.annotator)
            answers.append(Answer(str(record.image), record.width or None, record.height or None, annotator))
            groups.append(group)
            numbers.append(number)
        elif record.error is not None:
            context.notices.add("Photos that the model could not read have no answer", document.at(str(record.image)))
        else:
            raise document.error('it has no "objects". Write "objects": [] for an empty image.', f"record {number}")
    objects = list(chain.from_iterable(groups))
    answer = np.repeat(np.arange(len(groups)), np.array([len(group) for group in groups], np.int64))

    def place(row: int) -> str:
        index = answer[row]
        position = row - np.searchsorted(answer, index) + 1
        return document.at(f"record {numbers[index]} ({answers[index].image}), object {position}")

    boxes = [each.box or NO_BOX for each in objects]
    shapes = np.full(len(objects), None, object)
    for row in [row for row, each in enumerate(objects) if each.polygon is not None or each.mask or each.cuboid]:
        try:
            shapes[row] = shape = _shape(objects[row], answers[answer[row]])
        except ValueError as error:
            raise KenpinError(f"{place(row)}: {error}.") from error
        if shape is None:
            context.notices.add("Polygons of under three points could not be used", place(row))
        if boxes[row] is NO_BOX:
            boxes[row] = bounds(shape) if shape else (0, 0, 0, 0)
    found = Annotations.from_columns(
        answers,
        answer,
        [str(each.label) for each in objects],
        box_array(boxes),
        scores=scores([each.confidence for each in objects]),
        crowd=[each.crowd for each in objects],
        difficult=[each.difficult for each in objects],
        areas=optional([each.area for each in objects]),
    )
    return checked(replace(found, shapes=shapes), place, context.notices)


def _shape(found: _Object, answer: Answer) -> Shape | None:
    if found.cuboid:
        return _cuboid(found.cuboid)
    if found.mask:
        return to_mask(found.mask, answer.height, answer.width)
    return _polygon(found.polygon or [])


def _polygon(nested: list[Any]) -> Polygon | None:
    """One part or a list of parts, each as pairs or as x, y, x, y…"""
    first = nested[0] if nested else 0.0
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
