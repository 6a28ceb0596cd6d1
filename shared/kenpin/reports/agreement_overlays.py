"""Everyone's answers to an image, drawn over each other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from markupsafe import Markup

from kenpin.errors import KenpinError
from kenpin.reports.overlay import DASHED, DOTTED, SOLID, Mark, overlay
from kenpin.reports.palette import ACCENT, BAD, INK, SECOND, WARNING
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.arrays import Floats, Ints
from kenpin.shapes.cuboids import cuboid_corners, cuboid_rows
from kenpin.shapes.masks import polygon_bounds
from kenpin.shapes.outlines import Polygon
from kenpin.stats.agreement import Agreement, find_consensus
from kenpin.stats.agreement.panel import Panel, Shapes, arrange
from kenpin.stats.agreement.results import ImageRow
from kenpin.stats.names import natural_key

_COLOURS, _DASHES = (SECOND, BAD, ACCENT, WARNING, INK), (SOLID, DASHED, DOTTED)
_BLANK = (720, 540)  # the picture's size where coordinates are not pixels


@dataclass(frozen=True)
class Key:
    """One annotator's line in a picture."""

    annotator: str
    objects: int
    colour: str
    dashes: str


@dataclass(frozen=True)
class Picture:
    row: ImageRow
    svg: Markup
    keys: list[Key]
    note: str


def overlays(
    answers: Annotations,
    result: Agreement,
    rows: list[ImageRow],
    photos: Callable[[Answer], Path | bytes | None] | None,
) -> list[Picture]:
    shapes: Shapes = "auto" if result.settings.shapes == "outlines" else result.settings.shapes
    wanted = {row.image for row in rows}
    chosen = np.array([answer.image in wanted for answer in answers.answers], bool)
    few = answers.select(chosen[answers.answer])
    kept = tuple(answers.answers[index] for index in np.flatnonzero(chosen))
    few = replace(few, answers=kept, answer=(np.cumsum(chosen) - 1)[few.answer])
    # Only objects whose label is in dispute are captioned.
    disputed = {
        (conflict.image, vote.annotator, vote.box)
        for conflict in find_consensus(few, iou=result.settings.iou, shapes=shapes).conflicts
        if "label" in conflict.kinds
        for vote in conflict.votes
    }
    panel = arrange(few, shapes)
    return [_picture(panel, row, disputed, photos) for row in rows]


def _picture(
    panel: Panel,
    row: ImageRow,
    disputed: set[tuple[str, str, tuple[float, ...] | None]],
    photos: Callable[[Answer], Path | bytes | None] | None,
) -> Picture:
    image, objects = panel.images.index(row.image), panel.objects
    frame, rows = panel.frame(image), np.flatnonzero(panel.image[objects.answer] == image)
    names = {panel.annotators[panel.annotator[answer]]: answer for answer in np.flatnonzero(panel.image == image)}
    keys = {
        names[name]: Key(name, int(panel.size[names[name]]), _COLOURS[n % len(_COLOURS)], _DASHES[n % len(_DASHES)])
        for n, name in enumerate(sorted(names, key=natural_key))
    }
    solid = panel.figures.kind == "cuboids"
    marks = _plan(panel, rows) if solid else [_flat(panel, index, image) for index in rows.tolist()]
    captioned = [(row.image, keys[objects.answer[i]].annotator, tuple(objects.boxes[i])) in disputed for i in rows]
    marks = [
        replace(mark, text=objects.label_names[objects.label[i]] * caption, colour=key.colour, dashes=key.dashes)
        for mark, i, caption in zip(marks, rows, captioned, strict=True)
        for key in [keys[objects.answer[i]]]
    ]

    size = _BLANK if solid or frame.fractional else (frame.width, frame.height)
    description = f"The answers to {row.image}"
    note = "Seen along the axis with the least spread." if solid else ""
    try:
        photo = photos(frame) if photos and not solid else None
        svg = overlay(marks, description, size, photo.read_bytes() if isinstance(photo, Path) else photo)
    except (KenpinError, OSError):
        svg, note = overlay(marks, description, size), "The photo cannot be read."
    return Picture(row, svg, list(keys.values()), note)


def _flat(panel: Panel, row: int, image: int) -> Mark:
    """In the coordinates of the image's frame."""
    factor = panel.scale[panel.objects.answer[row]] / panel.scale[panel.frames[image]]
    factor *= _BLANK if panel.frame(image).fractional else 1
    shape = panel.objects.shapes[row]
    if isinstance(shape, Polygon):
        shape = Polygon(tuple(part * factor for part in shape.parts))
    elif (factor != 1).any():
        shape = None
    return Mark(panel.objects.boxes[row] * np.tile(factor, 2), shape=shape)


def _plan(panel: Panel, rows: Ints) -> list[Mark]:
    """The cuboids' shadows, seen from above in any convention, and fitted into the picture."""
    import shapely

    corners = cuboid_corners(cuboid_rows(panel.objects.shapes[rows]))
    flat: Floats = np.delete(corners, np.ptp(corners, axis=(0, 1)).argmin(), axis=2) * (1, -1)
    extent = np.ptp(flat, axis=(0, 1))
    flat = (flat - flat.min(axis=(0, 1)) - extent / 2) * 0.9 * (_BLANK / extent).min() + np.divide(_BLANK, 2)
    shadows = (Polygon((shapely.get_coordinates(shapely.MultiPoint(points).convex_hull),)) for points in flat)
    return [Mark(polygon_bounds(shadow), shape=shadow) for shadow in shadows]
