import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kenpin.shapes.boxes import box_iou
from kenpin.shapes.masks import encode_mask
from kenpin.shapes.outlines import Cuboid, Polygon
from kenpin.shapes.overlap import figures_of
from kenpin.shapes.polygons import mask_region

FIRST, SECOND = np.array([0]), np.array([1])
pixels = arrays(bool, (7, 9), elements=st.booleans(), fill=st.nothing())
rings = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=3, max_size=9)


def polygon(*parts):
    return Polygon(tuple(np.array(part, float) for part in parts))


def iou(a, b, scales=None):
    """Of two shapes, where None is the box [0, 0, 4, 4]. Checks the quick ceiling on the way."""
    figures = figures_of(np.array([[0.0, 0, 4, 4]] * 2), np.fromiter([a, b], object), scales)
    [value] = figures.iou(FIRST, SECOND)
    assert figures.iou_ceiling(FIRST, SECOND)[0] >= value - 1e-9
    return value


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        (polygon([(0, 0), (4, 0), (4, 1), (1, 1), (1, 4), (0, 4)]), 7),
        (polygon([(0, 0), (1, 0), (1, 1), (0, 1)], [(2, 2), (4, 2), (4, 4), (2, 4)]), 5),
        (polygon([(0, 0), (3, 0), (3, 3), (0, 3)], [(2, 2), (4, 2), (4, 4), (2, 4)]), 12),
        (polygon([(0, 0), (4, 4), (4, 0), (0, 4)]), 8),
        (polygon([(0, 0), (2, 0), (2, 2), (4, 2), (4, 4), (2, 4), (2, 2), (0, 2)]), 8),
        (polygon([(0, 0), (4, 0), (4, 4), (0, 4), (0, 0), (1, 1), (1, 3), (3, 3), (3, 1), (1, 1)]), 12),
        (polygon([(0, 0), (2, 2), (4, 4)]), 0),
    ],
    ids=["concave", "two parts", "overlapping parts", "bow tie", "self-touching", "keyhole", "no area"],
)
def test_a_polygon_counts_by_its_true_area(shape, area):
    assert iou(shape, None) == pytest.approx(area / 16)


@given(st.lists(rings, min_size=1, max_size=3), rings)
def test_any_scribble_has_a_symmetric_iou_that_stretching_leaves_alone(parts, ring):
    a, b = polygon(*parts), polygon(ring)
    assert 0 <= iou(a, b) <= 1
    assert iou(b, a) == pytest.approx(iou(a, b))
    assert iou(a, b, np.array([[0.3, 1.7]] * 2)) == pytest.approx(iou(a, b), abs=1e-9)


@given(pixels)
def test_a_masks_region_is_exactly_its_pixels(mask):
    region = mask_region(encode_mask(mask))
    y, x = np.indices(mask.shape) + 0.5
    assert region.is_valid
    assert region.area == mask.sum()
    assert (shapely.contains_xy(region, x, y) == mask).all()


@given(pixels, pixels)
def test_masks_overlap_by_their_pixels_whatever_their_resolution(a, b):
    expected = (a & b).sum() / max((a | b).sum(), 1)
    finer = encode_mask(b.repeat(2, axis=0).repeat(4, axis=1))
    assert iou(encode_mask(a), encode_mask(b)) == pytest.approx(expected)
    assert iou(encode_mask(a), finer, np.array([[1, 1], [0.25, 0.5]])) == pytest.approx(expected)


def test_a_mask_meets_a_polygon_and_a_box():
    square = np.zeros((8, 8), bool)
    square[:2, :4] = True
    assert iou(encode_mask(square), None) == 0.5
    assert iou(encode_mask(square), polygon([(0, 0), (4, 0), (0, 2)])) == 0.5


def test_boxes_give_the_plain_box_iou():
    boxes = np.sort(np.random.default_rng(0).integers(0, 9, (60, 2, 2)), axis=1).reshape(-1, 4).astype(float)
    every = np.arange(60)
    found = figures_of(boxes, np.full(60, None)).iou_ceiling(every[:, None], every[None])
    assert found == pytest.approx(box_iou(boxes[:, None], boxes))


def test_cuboids_go_through_the_same_interface():
    cube = Cuboid((0, 0, 0), (2, 2, 2), (0, 0, 0, 1))
    assert iou(cube, Cuboid((0, 0, 1), (2, 2, 2), (0, 0, 0, 1))) == pytest.approx(1 / 3)
