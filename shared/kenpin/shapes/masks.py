"""Masks in COCO's run-length form, and polygons turned into them by COCO's own rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hotcoco import mask as rle

from kenpin.shapes.arrays import Bools, Floats
from kenpin.shapes.outlines import Mask, Polygon


def to_rle(mask: Mask) -> dict[str, Any]:
    """The mask as COCO's files and tools hold it."""
    return {"size": [mask.height, mask.width], "counts": mask.counts}


def encode_mask(pixels: Bools) -> Mask:
    return _from_rle(rle.encode(np.asfortranarray(pixels, dtype=np.uint8)))


def decode_mask(mask: Mask) -> Bools:
    return rle.decode(to_rle(mask)).astype(bool)


def mask_from_runs(runs: Sequence[int], height: int, width: int) -> Mask:
    """From the lengths of runs down the columns, which alternate and start with background."""
    return Mask(height, width, rle.rle_to_string({"size": [height, width], "counts": runs}))


def mask_area(mask: Mask) -> int:
    return rle.area(to_rle(mask))


def mask_bounds(mask: Mask) -> Floats:
    """The box `[x1, y1, x2, y2]` around the mask: all zeros if it is empty."""
    x, y, width, height = rle.to_bbox(to_rle(mask))
    return np.array([x, y, x + width, y + height])


def polygon_bounds(polygon: Polygon) -> Floats:
    points = np.concatenate(polygon.parts)
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def rasterise(polygon: Polygon, height: int, width: int) -> Mask:
    """The pixels that COCO's evaluation takes the polygon to cover."""
    return _from_rle(rle.merge([rle.fr_poly(part.ravel().tolist(), height, width) for part in polygon.parts]))


def _from_rle(encoded: dict[str, Any]) -> Mask:
    height, width = encoded["size"]
    return Mask(height, width, encoded["counts"].decode("ascii"))
