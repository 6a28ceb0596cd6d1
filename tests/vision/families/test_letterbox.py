import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kenpin.vision.families.letterbox import canvases, letterbox

SIDES = st.integers(1, 900)


@given(SIDES, SIDES, st.sampled_from([(640, 640), (384, 640), (330, 330)]), st.sampled_from([32, 64, None]))
def test_the_photo_is_as_large_as_the_model_allows_and_maps_back_exactly(height, width, size, stride):
    fitted = letterbox(np.zeros((height, width, 3), np.uint8), size, canvases(size, stride))
    rows, columns = np.nonzero(fitted.pixels[..., 0] == 0)
    assert fitted.pixels.shape[0] % (stride or 1) == fitted.pixels.shape[1] % (stride or 1) == 0
    assert np.ptp(rows) + 1 == size[0] or np.ptp(columns) + 1 == size[1]
    whole = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
    np.testing.assert_allclose(fitted.undo(whole), [[0, 0, width, height]])


def test_camera_shapes_are_padded_to_rectangles():
    assert canvases((640, 640), 32) == [(480, 640), (640, 480), (384, 640), (640, 640)]
