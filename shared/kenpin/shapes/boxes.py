"""Geometry of boxes: `[x1, y1, x2, y2]` along the last axis, in pixels of the upright image."""

import numpy as np

from kenpin.shapes.arrays import Floats


def box_area(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def box_intersection(a: Floats, b: Floats) -> Floats:
    """The area that each pair shares. The arguments broadcast."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    shared: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return shared


def box_iou(a: Floats, b: Floats) -> Floats:
    """IoU of each pair. The arguments broadcast: `box_iou(a[:, None], b)` compares all with all."""
    shared = box_intersection(a, b)
    union = box_area(a) + box_area(b) - shared
    return np.divide(shared, union, out=np.zeros(np.shape(shared)), where=union > 0)


def clip_boxes(boxes: Floats, width: float, height: float) -> Floats:
    return np.minimum(np.maximum(boxes, 0), (width, height, width, height))
