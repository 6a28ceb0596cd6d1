import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as oracle

from kenpin.shapes.masks import decode_mask, encode_mask, mask_area, mask_bounds, polygon_bounds, rasterise
from kenpin.shapes.outlines import Polygon


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_a_mask_keeps_its_pixels_area_and_bounds(pixels):
    mask = encode_mask(pixels)
    ys, xs = np.nonzero(pixels)
    assert np.array_equal(decode_mask(mask), pixels)
    assert mask_area(mask) == pixels.sum()
    assert mask_bounds(mask).tolist() == ([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1] if len(xs) else [0] * 4)


coordinate = st.integers(-500, 4500).map(lambda value: value / 100)


@given(st.lists(st.lists(st.tuples(coordinate, coordinate), min_size=3, max_size=7), min_size=1, max_size=3))
def test_a_polygon_covers_the_pixels_that_pycocotools_gives_it(parts):
    polygon = Polygon(tuple(np.array(part) for part in parts))
    expected = oracle.merge(oracle.frPyObjects([np.ravel(part).tolist() for part in parts], 30, 40))
    assert rasterise(polygon, 30, 40).counts == expected["counts"].decode()


def test_the_bounds_of_a_polygon_hold_all_its_parts():
    triangle = np.array([[1.0, 2], [5, 2], [3, 9]])
    assert polygon_bounds(Polygon((triangle, triangle + 10))) == pytest.approx([1, 2, 15, 19])
