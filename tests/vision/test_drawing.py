import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from kenpin.shapes.detections import Detections
from kenpin.vision.drawing import colour_of, draw


def photo(width=640, height=480, orientation=1):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", (width, height), "gray").save(file, "JPEG", exif=exif)
    return file.getvalue()


def found(*rows):
    return Detections.from_records([{"label": label, "confidence": score, "box": box} for label, score, box in rows])


def pixels(jpeg):
    return np.asarray(Image.open(io.BytesIO(jpeg), formats=["JPEG"])).astype(int)


def coloured(jpeg, label):
    return np.abs(pixels(jpeg) - colour_of(label)).max(axis=2) < 40


@pytest.mark.parametrize(("longest_side", "scale"), [(None, 1), (800, 0.5), (4000, 1)])
def test_a_box_is_drawn_where_it_lies_in_the_upright_photo(longest_side, scale):
    drawn = draw(photo(1600, 1200, orientation=6), found(("cup", 0.9, [200, 400, 1000, 1400])), longest_side)
    assert pixels(drawn).shape == (1600 * scale, 1200 * scale, 3)
    assert not Image.open(io.BytesIO(drawn)).getexif()
    line = coloured(drawn, "cup")
    assert np.flatnonzero(line[int(900 * scale)])[[0, -1]] == pytest.approx([200 * scale, 1000 * scale], abs=1)
    assert np.flatnonzero(line[:, int(900 * scale)])[[0, -1]] == pytest.approx([400 * scale, 1400 * scale], abs=1)


def test_lines_grow_with_the_photo():
    box = found(("cup", 0.9, [50, 100, 400, 400]))
    small, large = (coloured(draw(photo(*size), box), "cup")[300].sum() for size in [(640, 480), (2560, 1920)])
    assert large >= 3 * small > 0


def test_japanese_is_drawn_in_its_own_glyphs(monkeypatch):
    monkeypatch.setattr("kenpin.vision.drawing.colour_of", lambda _: (255, 255, 255))
    labels = ["検", "品", "み", "カ", "\U0010ffff"]  # the last is in no font
    assert len({draw(photo(), found((label, 0.9, [50, 100, 400, 400]))) for label in labels}) == len(labels)


def test_a_persons_box_shows_no_score():
    with_score, without = (draw(photo(), found(("cup", score, [50, 100, 400, 400]))) for score in (0.9, np.nan))
    assert 0 < coloured(without, "cup")[:100].sum() < 0.6 * coloured(with_score, "cup")[:100].sum()


def test_captions_stay_in_the_picture_and_off_each_other():
    alone = coloured(draw(photo(), found(("cup", 0.5, [50, 100, 55, 160]))), "cup").sum()
    cornered = coloured(draw(photo(), found(("cup", 0.5, [634, 0, 639, 60]))), "cup").sum()
    crowded = coloured(draw(photo(), found(("cup", 0.5, [50, 100, 55, 160]), ("bowl", 0.9, [44, 100, 48, 160]))), "cup")
    assert min(cornered, crowded.sum()) > 0.8 * alone


def test_a_label_keeps_its_colour_from_run_to_run():
    assert colour_of("person") == (31, 249, 82)
    assert len({colour_of(label) for label in ("person", "car", "cup", "みかん", "りんご")}) == 5


corners = st.tuples(st.floats(-500, 500), st.floats(-500, 500)).map(sorted)
boxes = st.tuples(corners, corners).map(lambda xy: [xy[0][0], xy[1][0], xy[0][1], xy[1][1]])


@given(st.integers(1, 200), st.integers(1, 200), st.lists(st.tuples(st.text(), st.floats(0, 1), boxes), max_size=4))
def test_any_labels_and_boxes_can_be_drawn_on_a_photo_of_any_size(width, height, rows):
    assert pixels(draw(photo(width, height), found(*rows))).shape == (height, width, 3)
