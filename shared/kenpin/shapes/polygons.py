"""Flat shapes as valid Shapely regions, so that boxes, polygons and masks can be measured against each other."""

from collections.abc import Sequence

import numpy as np
import shapely
from hotcoco import mask as rle

from kenpin.shapes.arrays import Floats, Ints, Objects
from kenpin.shapes.masks import decode_mask, mask_area, mask_bounds, to_rle
from kenpin.shapes.outlines import Mask, Polygon
from kenpin.shapes.overlap import Figures

_BATCH = 10_000  # intersections held in memory together


class Outlines(Figures):
    """Any mixture of polygons, masks and plain boxes."""

    kind = "outlines"

    def __init__(self, boxes: Floats, shapes: Objects, scales: Floats) -> None:
        self._shapes, self._scales = shapes, scales
        self._regions = np.full(len(shapes), None, dtype=object)  # a mask is traced only if it has to be
        # Masks with equal rows here lie on the same pixels, and are compared run by run.
        self._grids = np.full((len(shapes), 4), np.nan)
        polygon = np.array([isinstance(shape, Polygon) for shape in shapes])
        mask = np.array([isinstance(shape, Mask) for shape in shapes])
        plain = ~(polygon | mask)
        self._regions[polygon] = scale_regions(polygon_regions(list(shapes[polygon])), scales[polygon])
        self._regions[plain] = shapely.box(*(boxes * np.tile(scales, 2))[plain].T)
        bounds, areas = np.nan_to_num(shapely.bounds(self._regions)), shapely.area(self._regions)
        if mask.any():
            bounds[mask] = np.array([mask_bounds(each) for each in shapes[mask]]) * np.tile(scales[mask], 2)
            areas[mask] = np.array([mask_area(each) for each in shapes[mask]]) * scales[mask].prod(axis=1)
            self._grids[mask] = np.hstack([[(each.height, each.width) for each in shapes[mask]], scales[mask]])
        super().__init__(bounds, areas)

    def iou(self, a: Ints, b: Ints) -> Floats:
        iou = np.zeros(len(a))
        same_grid = (self._grids[a] == self._grids[b]).all(axis=1)
        pairs = zip(self._shapes[a[same_grid]], self._shapes[b[same_grid]], strict=True)
        iou[same_grid] = [rle.iou([to_rle(one)], [to_rle(other)], [0])[0][0] for one, other in pairs]
        others = np.flatnonzero(~same_grid)
        for batch in np.array_split(others, len(others) // _BATCH + 1):
            one, other = self._traced(a[batch]), self._traced(b[batch])
            shared = shapely.area(shapely.intersection(one, other))
            ratio = shared / (self.areas[a[batch]] + self.areas[b[batch]] - shared)
            iou[batch] = np.where(ratio > 1 - 1e-12, 1, ratio)
        return iou

    def _traced(self, rows: Ints) -> Objects:
        missing = np.unique(rows[shapely.is_missing(self._regions[rows])])
        regions = np.fromiter(map(mask_region, self._shapes[missing]), object, len(missing))
        self._regions[missing] = scale_regions(regions, self._scales[missing])
        return self._regions[rows]


def polygon_regions(polygons: Sequence[Polygon]) -> Objects:
    """The union of each polygon's parts. A part that touches or crosses itself is filled by the even-odd rule."""
    parts = [[part for part in polygon.parts if len(part) >= 3] for polygon in polygons]
    pieces = _fill([part for own in parts for part in own])
    counts = np.array([len(own) for own in parts], dtype=np.int64)
    ends = np.cumsum(counts)
    regions = np.full(len(polygons), shapely.Polygon(), dtype=object)
    regions[counts == 1] = pieces[ends[counts == 1] - 1]
    for index in np.flatnonzero(counts > 1):
        regions[index] = shapely.union_all(pieces[ends[index] - counts[index] : ends[index]])
    return regions


def mask_region(mask: Mask) -> shapely.Geometry:
    """Exactly the squares of the pixels that are set."""
    import cv2

    x1, y1, x2, y2 = mask_bounds(mask).astype(int)
    if x1 == x2:
        return shapely.Polygon()
    pixels = np.ascontiguousarray(decode_mask(mask)[y1:y2, x1:x2])
    # OpenCV traces pixel centres. At twice the size, the centres along a border round to the squares' corners.
    doubled = pixels.repeat(2, axis=0).repeat(2, axis=1).view(np.uint8)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = _fill([(contour.reshape(-1, 2).astype(np.int64) + 1) // 2 + (x1, y1) for contour in contours])
    # Holes and the islands in them nest, so the region is what lies in an odd number of rings.
    while len(rings) > 1:
        half = len(rings) // 2
        rings = np.concatenate([shapely.symmetric_difference(rings[:half], rings[half : 2 * half]), rings[2 * half :]])
    region: shapely.Geometry = rings[0]
    return region


def region_polygon(region: shapely.Geometry) -> Polygon:
    """The outer outlines of a region. Its holes are filled."""
    rings = shapely.get_exterior_ring(shapely.get_parts(region))
    return Polygon(tuple(shapely.get_coordinates(ring)[:-1] for ring in rings))


def scale_regions(regions: Objects, scales: Floats) -> Objects:
    """Each region stretched by its own x and y factors."""
    if (scales == 1).all():
        return regions
    factors = np.repeat(scales, shapely.get_num_coordinates(regions), axis=0)
    scaled: Objects = shapely.transform(regions, lambda points: points * factors)
    return _mend(scaled)


def _fill(rings: Sequence[Floats | Ints]) -> Objects:
    if not rings:
        return np.empty(0, dtype=object)
    ring = np.repeat(np.arange(len(rings)), [len(points) for points in rings])
    return _mend(np.asarray(shapely.polygons(shapely.linearrings(np.concatenate(rings), indices=ring))))


def _mend(regions: Objects) -> Objects:
    invalid = ~shapely.is_valid(regions)
    regions[invalid] = shapely.buffer(shapely.make_valid(regions[invalid]), 0)  # the buffer drops stray lines
    return regions
