"""Gathering objects one at a time, for the formats that drawing tools write."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from kenpin.formats.checks import MAX_COORDINATE, checked
from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.json_shapes import MAX_MASK_PIXELS, Box, bounds, scores, to_polygon
from kenpin.formats.names import path_parts, without_suffix
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.arrays import Bools, Floats
from kenpin.shapes.masks import mask_from_runs
from kenpin.shapes.outlines import Polygon, Shape

_ELLIPSE_POINTS = 72


@dataclass(slots=True)
class _Row:
    answer: int
    where: str
    label: str
    box: Box
    shape: Shape | None
    score: float | None
    crowd: bool
    difficult: bool


class Sheet:
    """`begin` an answer, then `add` each of its objects inside `with sheet.at(where)`."""

    def __init__(self, document: Document, context: Context) -> None:
        self._document, self._context = document, context
        self._answers: dict[Answer, int] = {}
        self._rows: list[_Row] = []
        self._groups: dict[tuple[int, str, object], _Row] = {}
        self._where = ""

    @contextmanager
    def at(self, where: str) -> Iterator[None]:
        """Names the record in notices, and in the refusal that a ValueError becomes."""
        self._where = where
        try:
            yield
        except ValueError as error:
            raise self._document.error(f"{error}.", where) from error

    def begin(self, answer: Answer, *, again: bool = False) -> None:
        if answer in self._answers and not again:
            raise ValueError(f"{answer.image} has a second answer")
        self.answer, self._index = answer, self._answers.setdefault(answer, len(self._answers))

    def add(
        self,
        label: str,
        box: Box,
        shape: Shape | None = None,
        *,
        score: float | None = None,
        crowd: bool = False,
        difficult: bool = False,
    ) -> None:
        self._rows.append(_Row(self._index, self._where, label, box, shape, score, crowd, difficult))

    def add_polygon(self, label: str, points: ArrayLike, *, score: float | None = None, group: object = None) -> None:
        """Polygons of one label and one group are the parts of one object."""
        polygon = to_polygon([np.ravel(points).tolist()])
        if polygon is None:
            self.notice("Polygons of under three points could not be used")
        elif (row := self._groups.get((self._index, label, group))) and isinstance(row.shape, Polygon):
            row.shape = Polygon(row.shape.parts + polygon.parts)
            (x1, y1, x2, y2), (u1, v1, u2, v2) = row.box, bounds(polygon)
            row.box = (min(x1, u1), min(y1, v1), max(x2, u2), max(y2, v2))
        else:
            self.add(label, bounds(polygon), polygon, score=score)
            if group is not None:
                self._groups[self._index, label, group] = self._rows[-1]

    def add_mask(self, label: str, pixels: Bools, left: int = 0, top: int = 0, *, score: float | None = None) -> None:
        """`pixels` are a patch of the image."""
        height, width = self.mask_size()
        x, y = np.nonzero(pixels.T)
        x, y = x + left, y + top
        inside = (x * height + y)[(x >= 0) & (x < width) & (y >= 0) & (y < height)]
        edges = np.setxor1d(inside, inside + 1, assume_unique=True)
        mask = mask_from_runs(
            np.diff(np.append(np.append(0, edges[edges < height * width]), height * width)).tolist(), height, width
        )
        self.add(label, bounds(mask), mask, score=score)

    def mask_size(self) -> tuple[int, int]:
        height, width = self.answer.height, self.answer.width
        if not height or not width:
            raise ValueError("a mask needs the size of its image")
        if height * width > MAX_MASK_PIXELS:
            raise ValueError(f"the mask has more than {MAX_MASK_PIXELS:,} pixels, which is the limit")
        return height, width

    def skip(self, kind: str) -> None:
        self.notice(f'Shapes of the kind "{kind}" are not boxes or areas, and were left out')

    def notice(self, problem: str) -> None:
        self._context.notices.add(problem, self._document.at(self._where))

    def finish(self, label_names: Iterable[str] = ()) -> Annotations:
        rows, declared = self._rows, tuple(label_names)
        found = Annotations.from_columns(
            self._answers,
            [row.answer for row in rows],
            [row.label for row in rows],
            [row.box for row in rows],
            scores=scores([row.score for row in rows]),
            crowd=[row.crowd for row in rows],
            difficult=[row.difficult for row in rows],
            shapes=[row.shape for row in rows],
            label_names=declared,
        )
        found = replace(found, categories=tuple((None, name) for name in declared))
        return checked(found, lambda row: self._document.at(rows[row].where), self._context.notices)


def own_image(document: Document, stated: str | None, context: Context) -> str:
    """The image of a file that describes only one. The name inside goes stale when both files are renamed."""
    own = document.name.rpartition(".")[0] or document.name
    name = (path_parts(stated or "") or [""])[-1]
    if name == path_parts(document.name)[-1]:
        name = ""
    if without_suffix(name) == path_parts(own)[-1]:
        return name
    photo = context.photos.find(own)
    return photo[1] if photo else name or path_parts(own)[-1]


def number(text: str | None, what: str) -> float:
    """Tools that follow the system's language write a decimal comma."""
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        raise ValueError(f"{what} is {'missing' if text is None else f'{text[:40]!r}, not a number'}") from None


def side(value: float, what: str) -> int | None:
    """A width or height. Tools write 0 for one that they do not know."""
    if not 0 <= value <= MAX_COORDINATE:
        raise ValueError(f"{what} is not from 0 to {MAX_COORDINATE:,}")
    return round(value) or None


def corners(box: Box) -> Floats:
    x1, y1, x2, y2 = box
    return np.array([(x1, y1), (x2, y1), (x2, y2), (x1, y2)])


def ellipse(x: float, y: float, x_radius: float, y_radius: float) -> Floats:
    _require_finite(x, y, x_radius, y_radius)
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
    return np.column_stack([x + x_radius * np.cos(angles), y + y_radius * np.sin(angles)])


def turned(points: Floats, degrees: float, x: float, y: float) -> Floats:
    """Turned clockwise, as seen on the screen, about (x, y)."""
    _require_finite(degrees, x, y, *points.ravel())
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    result: Floats = (points - (x, y)) @ np.array([[cos, sin], [-sin, cos]]) + (x, y)
    return result


def _require_finite(*values: float) -> None:
    if not all(abs(value) <= MAX_COORDINATE for value in values):
        raise ValueError(f"a coordinate is not a number, or is beyond {MAX_COORDINATE:,}")
