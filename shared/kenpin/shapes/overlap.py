"""True-shape IoU between any two objects of a set, behind one interface for every kind of shape."""

from typing import Literal

import numpy as np

from kenpin.shapes.arrays import Floats, Ints, Objects
from kenpin.shapes.cuboids import cuboid_corners, cuboid_iou, cuboid_rows, cuboid_volume
from kenpin.shapes.outlines import Cuboid


class Figures:
    """Plain boxes. Other kinds use the box round each shape to pass over pairs that cannot overlap enough."""

    kind: Literal["boxes", "outlines", "cuboids"] = "boxes"

    def __init__(self, boxes: Floats, areas: Floats | None = None) -> None:
        self.bounds = np.ascontiguousarray(boxes.T)
        x1, y1, x2, y2 = self.bounds
        self.areas = np.maximum((x2 - x1) * (y2 - y1) if areas is None else areas, np.finfo(float).tiny)

    def iou(self, a: Ints, b: Ints) -> Floats:
        """Of objects a[i] and b[i]."""
        return self.iou_ceiling(a, b)

    def iou_ceiling(self, a: Ints, b: Ints) -> Floats:
        """A quick upper bound on the IoU, which is exact for plain boxes. The arguments broadcast."""
        x1, y1, x2, y2 = self.bounds
        shared: Floats = np.minimum(x2.take(a), x2.take(b))
        shared -= np.maximum(x1.take(a), x1.take(b))
        height = np.minimum(y2.take(a), y2.take(b))
        height -= np.maximum(y1.take(a), y1.take(b))
        np.maximum(shared, 0, out=shared)
        shared *= np.maximum(height, 0, out=height)
        area_a, area_b = self.areas.take(a), self.areas.take(b)
        if self.kind != "boxes":
            shared = np.minimum(shared * self._depth(a, b), np.minimum(area_a, area_b))
        union: Floats = np.add(area_a, area_b, out=height)
        union -= shared
        shared /= union
        return shared

    def _depth(self, a: Ints, b: Ints) -> Floats | float:
        """How far the pair's bounds overlap along a third axis."""
        return 1


class Cuboids(Figures):
    """`areas` are volumes."""

    kind = "cuboids"

    def __init__(self, shapes: Objects) -> None:
        self._rows = cuboid_rows(shapes)
        corners = cuboid_corners(self._rows)
        low, high = corners.min(axis=1), corners.max(axis=1)
        self._near, self._far = low[:, 2].copy(), high[:, 2].copy()
        super().__init__(np.hstack([low[:, :2], high[:, :2]]), cuboid_volume(self._rows))

    def iou(self, a: Ints, b: Ints) -> Floats:
        return cuboid_iou(self._rows[a], self._rows[b])

    def _depth(self, a: Ints, b: Ints) -> Floats:
        depth: Floats = np.minimum(self._far[a], self._far[b]) - np.maximum(self._near[a], self._near[b])
        return depth.clip(0)


def figures_of(boxes: Floats, shapes: Objects, scales: Floats | None = None) -> Figures:
    """Objects that are all cuboids or all flat. Flat ones are stretched by their own x and y `scales`."""
    scales = np.ones((len(boxes), 2)) if scales is None else scales
    if not shapes.any():
        return Figures(boxes * np.tile(scales, 2))
    if isinstance(shapes[0], Cuboid):
        return Cuboids(shapes)
    from kenpin.shapes.polygons import Outlines  # Shapely is slow to import

    return Outlines(boxes, shapes, scales)
