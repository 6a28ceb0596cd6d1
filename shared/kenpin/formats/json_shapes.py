"""Boxes, polygons and masks as Kenpin's file and COCO both write them."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from kenpin.formats.checks import MAX_COORDINATE
from kenpin.shapes.arrays import Floats
from kenpin.shapes.masks import mask_area, mask_bounds, mask_from_runs, polygon_bounds
from kenpin.shapes.outlines import Cuboid, Mask, Polygon, Shape

MAX_MASK_PIXELS = 500_000_000
CAPPED = "The model reached its limit of detections, so objects may be missing"
NO_BOX = (np.nan, np.nan, np.nan, np.nan)

Box = tuple[float, float, float, float]
Side = Annotated[int, Meta(ge=0, le=MAX_COORDINATE)]
Id = int | str


class Rle(Struct, gc=False):
    size: tuple[Side, Side]
    counts: str | list[Annotated[int, Meta(ge=0, le=MAX_MASK_PIXELS)]]


def box_array(boxes: Sequence[Sequence[float]]) -> Floats:
    return np.fromiter(chain.from_iterable(boxes), np.float64, 4 * len(boxes)).reshape(-1, 4)


def to_mask(rle: Rle, height: int | None, width: int | None) -> Mask:
    """The mask, for an image of this size if that is known. Raises ValueError if it makes no sense."""
    rows, columns = rle.size
    if rows * columns > MAX_MASK_PIXELS:
        raise ValueError(f"the mask has more than {MAX_MASK_PIXELS:,} pixels, which is the limit")
    if height and width and (rows, columns) != (height, width):
        raise ValueError(f"the mask is {columns}x{rows} but the image is {width}x{height}")
    if isinstance(rle.counts, str):
        mask = Mask(rows, columns, rle.counts)
        try:
            mask_area(mask)
        except ValueError as error:
            raise ValueError(f"the mask's counts are damaged ({error})") from error
        return mask
    if sum(rle.counts) != rows * columns:
        raise ValueError(f"the mask's counts add up to {sum(rle.counts):,}, not to its {rows * columns:,} pixels")
    return mask_from_runs(rle.counts, rows, columns)


def to_polygon(parts: Sequence[Sequence[float]]) -> Polygon | None:
    """From parts of x, y, x, y…, less those under three points. Raises ValueError if it makes no sense."""
    arrays = []
    for part in parts:
        if len(part) % 2:
            raise ValueError("the polygon has an odd number of coordinates")
        if len(part) >= 6:
            points = np.array(part, np.float64)
            # The sum of squares is the quickest way to see NaN and huge values at once.
            if not points.dot(points) <= MAX_COORDINATE**2 * len(part):
                raise ValueError(f"a coordinate is not a number, or is beyond {MAX_COORDINATE:,}")
            arrays.append(points.reshape(-1, 2))
    return Polygon(tuple(arrays)) if arrays else None


def bounds(shape: Shape | None) -> Box:
    if shape is None or isinstance(shape, Cuboid):
        return NO_BOX
    x1, y1, x2, y2 = (mask_bounds(shape) if isinstance(shape, Mask) else polygon_bounds(shape)).tolist()
    return x1, y1, x2, y2


def optional(values: list[float | None]) -> Floats:
    """The values, with NaN for each that is absent."""
    return np.full(len(values), np.nan) if values.count(None) == len(values) else np.array(values, np.float64)


def scores(values: list[float | None]) -> Floats:
    """As `optional`, but a NaN that was written must not pass for no score: it becomes one that is refused."""
    array = optional(values)
    unknown = np.flatnonzero(np.isnan(array))
    if len(unknown) and len(unknown) != values.count(None):
        array[[row for row in unknown if values[row] is not None]] = np.inf
    return array
