import io
import zipfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from kenpin.errors import KenpinError
from kenpin.formats import open_images, read, write
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.masks import encode_mask
from kenpin.shapes.outlines import Cuboid, Polygon
from tests.support.annotation_files import blank_photo, objects, save

PHOTO = blank_photo(40, 30)
PIXELS = np.zeros((30, 40), bool)
PIXELS[3:9, 5:20] = True
TRIANGLE = np.array([[1.5, 2], [9, 2], [5, 8.25]])

labels = st.sampled_from(["lime", "みかん", "no", "007", "a: b", '=x,"y"', "#1"])
boxes = st.tuples(st.floats(0, 19), st.floats(0, 14), st.floats(20, 40), st.floats(15, 30))
outlines = st.sampled_from([None, Polygon((TRIANGLE,)), Polygon((TRIANGLE, TRIANGLE + 9)), encode_mask(PIXELS)])
rows = st.tuples(st.integers(0, 2), labels, boxes, st.none() | st.floats(0, 1), st.booleans(), st.booleans(), outlines)


def annotations(drawn, answers):
    answer, names, corners, scores, crowd, difficult, shapes = (
        list(zip(*sorted(drawn, key=lambda row: row[0]), strict=True)) or [()] * 7
    )
    return Annotations.from_columns(
        answers, answer, names, corners, scores=scores, crowd=crowd, difficult=difficult, shapes=shapes
    )


def outline(shape):
    return [part.tolist() for part in shape.parts] if isinstance(shape, Polygon) else shape


def one_box(*images):
    return Annotations.from_columns([Answer(image) for image in images], [0], ["x"], [[1, 2, 11, 22]])


@pytest.mark.parametrize("format", ["kenpin", "coco"])
@given(st.lists(rows, max_size=6))
def test_everything_survives_a_round_trip(format, drawn):
    before = annotations(
        drawn, [Answer("箱.jpg", 40, 30, "a"), Answer("箱.jpg", 40, 30, "b"), Answer("c.jpg", 40, 30, "a")]
    )
    with TemporaryDirectory() as folder:
        assert write(before, Path(folder, "a.json"), format) == ()
        after = read(Path(folder, "a.json"))
    assert tuple(replace(each, image_id=None) for each in after.answers) == before.answers
    assert [label for label, _ in objects(after)] == [label for label, _ in objects(before)]
    assert list(map(outline, after.shapes)) == list(map(outline, before.shapes))
    for column in ("answer", "boxes", "scores", "crowd", "difficult"):
        np.testing.assert_allclose(getattr(after, column), getattr(before, column), atol=1e-12)


@settings(max_examples=25)
@given(st.lists(rows, max_size=6))
def test_boxes_and_empty_images_survive_yolo(drawn):
    before = annotations(
        [(*row[:3], None, False, False, None) for row in drawn], [Answer(f"{n}.jpg") for n in range(3)]
    )
    with TemporaryDirectory() as folder:
        write(before, Path(folder, "a.zip"), "yolo", lambda _: PHOTO)
        after = read(Path(folder, "a.zip"))
    assert after.answers == tuple(Answer(f"images/train/{n}.jpg", 40, 30) for n in range(3))
    assert (after.label_names, after.label.tolist(), after.notices) == (before.label_names, before.label.tolist(), ())
    np.testing.assert_allclose(after.boxes, before.boxes, atol=1e-6)


@pytest.mark.parametrize("format", ["kenpin", "coco", "yolo"])
def test_a_turned_photo_is_stored_upright_for_tools_that_ignore_exif(tmp_path, format):
    upright = Image.new("RGB", (40, 30))
    upright.paste("white", (1, 2, 11, 22))
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(file, "JPEG", exif=exif, quality=95)
    write(one_box("a.jpg"), tmp_path / "out", format, lambda _: file.getvalue())
    found = read(tmp_path / "out")
    with open_images(tmp_path / "out") as find, Image.open(find(found.answers[0])) as stored:
        assert not stored.getexif()
        assert stored.convert("L").point(lambda value: value > 127).getbbox() == (1, 2, 11, 22)
    assert objects(found) == [("x", [1, 2, 11, 22])]


def test_names_are_safe_and_distinct_and_plain_photos_are_untouched():
    names = ["../../a.jpg", "x/b.jpg", "y/B.jpg", "x_b.png", "con.jpg", 'q?:".jpg', ".jpg", ".hidden.jpg", "長" * 300]
    stream = io.BytesIO()
    write(one_box(*names), stream, "coco", lambda _: PHOTO)
    with zipfile.ZipFile(stream) as archive:
        stems = ["a", "x_b", "y_B", "x_b-2", "_con", "q___", "image", "_hidden", "長" * 60]
        assert archive.namelist() == [*(f"images/{stem}.jpg" for stem in stems), "annotations.json"]
        assert archive.read("images/a.jpg") == PHOTO


def test_yolo_keeps_polygons_and_splits(tmp_path):
    answers = [Answer("train/a.jpg"), Answer("valid/b.jpg")]
    before = annotations([(1, "x", (1.5, 2, 9, 8.25), None, False, False, Polygon((TRIANGLE,)))], answers)
    assert write(before, tmp_path, "yolo", lambda _: PHOTO) == ()
    assert (tmp_path / "data.yaml").read_text() == "train: images/train\nval: images/val\nnames:\n  0: x\n"
    assert (tmp_path / "labels/train/a.txt").read_text() == ""
    np.testing.assert_allclose(read(tmp_path).shapes[0].parts[0], TRIANGLE, atol=1e-6)


def test_what_a_format_cannot_hold_is_reported(tmp_path):
    cuboid = Cuboid((0, 0, 0), (1, 2, 3), (0, 0, 0, 1))
    drawn = [
        (0, "x", (np.nan,) * 4, None, False, False, cuboid),
        (0, "x", (1, 2, 3, 4), None, True, False, None),
        (0, "x", (5, 3, 20, 9), 0.5, False, True, encode_mask(PIXELS)),
    ]
    before = annotations(drawn, [Answer("a.jpg", 40, 30)])
    notices = " ".join(write(before, tmp_path / "yolo", "yolo", lambda _: None))
    for words in (
        "not found",
        "cuboids",
        "crowd",
        "difficult",
        "confidence",
        "written as boxes",
        "no separate validation",
    ):
        assert words in notices
    write(before, tmp_path / "a.jsonl", "kenpin")
    assert read(tmp_path / "a.jsonl").shapes[0] == cuboid


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(tmp_path):
    kept = save(tmp_path, {"old/keep.txt": "mine"})
    for out in (kept, kept.parent):
        with pytest.raises(KenpinError, match="already exists"):
            write(one_box("a.jpg"), out, "coco")
    with pytest.raises(KenpinError, match=r"needs the size of a.jpg"):
        write(one_box("a.jpg"), tmp_path / "new", "yolo")
    assert sorted(tmp_path.rglob("*")) == [kept.parent, kept]
