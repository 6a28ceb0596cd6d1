"""The rules that the objects of every format pass: mend what is plain, report what is left out, refuse the rest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kenpin.errors import KenpinError
from kenpin.formats.notices import Notices
from kenpin.shapes.annotations import Annotations
from kenpin.shapes.arrays import Bools, Floats
from kenpin.shapes.outlines import Cuboid

MAX_COORDINATE = 1_000_000
# A box that passes the edge by no more than this share of the image was only rounded.
_ROUNDING = 1e-4


def checked(found: Annotations, place: Callable[[int], str], notices: Notices) -> Annotations:
    """`place` names the file and the record of a row."""
    boxes = found.boxes
    solid = np.zeros(len(found), bool)
    odd = ~(np.abs(boxes) <= MAX_COORDINATE)
    if odd.any():
        rows = np.flatnonzero(odd.any(axis=1))
        solid[rows] = [isinstance(shape, Cuboid) for shape in found.shapes[rows]]
        problem = f"a coordinate is missing, is not a number, or is beyond {MAX_COORDINATE:,}"
        _refuse(odd.any(axis=1) & ~solid, problem, place)
    _refuse(
        np.isinf(found.scores) | (found.scores < 0) | (found.scores > 1), "the confidence is not from 0 to 1", place
    )

    swapped = (boxes[:, 0] > boxes[:, 2]) | (boxes[:, 1] > boxes[:, 3])
    if swapped.any():
        notices.add_rows("Swapped corners were put in order", swapped, place)
        boxes = np.hstack([np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])])

    edges = _edges(found)[found.answer]
    beyond = (boxes < 0) | (boxes > edges)
    if beyond.any():
        clipped = np.clip(boxes, 0, edges)
        # Where the size is unknown the boxes are as good as given: nothing says where the image ends.
        clipped = np.where(np.isinf(edges), boxes, clipped)
        moved = np.any(np.abs(clipped - boxes) > _ROUNDING * edges, axis=1)
        notices.add_rows("Boxes beyond the edge of the image were clipped", np.asarray(moved), place)
        boxes = clipped

    flat = (boxes[:, 0] == boxes[:, 2]) | (boxes[:, 1] == boxes[:, 3])
    unused = np.zeros(len(found), bool)
    if flat.any():
        flat[flat] = [not isinstance(shape, Cuboid) for shape in found.shapes[flat]]
        # Leaving out a model's useless box would flatter its precision.
        unused = flat & np.isnan(found.scores)
        notices.add_rows("Objects with no area inside the image were left out", unused, place)
        notices.add_rows("Detections with no area inside the image can match nothing", flat & ~unused, place)
    nameless = np.array([not name.strip() for name in found.label_names], bool)
    found = replace(found, boxes=boxes)
    if nameless.any():
        notices.add_rows("Objects with no label were left out", nameless[found.label], place)
        unused |= nameless[found.label]
        names = tuple(name for name in found.label_names if name.strip())
        found = replace(found, label_names=names, label=(np.cumsum(~nameless) - 1)[found.label])
    return found.select(~unused) if unused.any() else found


def _edges(found: Annotations) -> Floats:
    sizes = [(1, 1) if each.fractional else (each.width or np.inf, each.height or np.inf) for each in found.answers]
    return np.tile(np.array(sizes, np.float64).reshape(-1, 2), 2)


def _refuse(rows: Bools, problem: str, place: Callable[[int], str]) -> None:
    if rows.any():
        raise KenpinError(f"{place(int(rows.argmax()))}: {problem}.")
