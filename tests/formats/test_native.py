import json

import numpy as np
import pytest

from kenpin.errors import KenpinError, LimitError, NotFoundError
from kenpin.formats import documents, read
from kenpin.shapes.annotations import Answer
from kenpin.shapes.masks import mask_area
from tests.support.annotation_files import objects, save

RECORD = {"image": "箱.jpg", "width": 100, "height": 80, "objects": [{"label": "みかん", "box": [1, 2, 30, 40]}]}
TEXT = json.dumps(RECORD, ensure_ascii=False)


@pytest.fixture
def with_objects(tmp_path):
    return lambda *found: read(save(tmp_path, {"truth.json": RECORD | {"objects": found}}))


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        f"[{TEXT}]",
        f"\r\n{TEXT}\r\n\r\n",
        json.dumps(RECORD, indent=2),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
    ],
    ids=["record", "list", "lines", "indented", "bom", "powershell"],
)
@pytest.mark.parametrize("name", ["a.json", "no-extension"])
def test_every_spelling_of_the_file_reads_alike(tmp_path, name, content):
    found = read(save(tmp_path, {name: content}))
    assert (found.answers, found.notices) == ((Answer("箱.jpg", 100, 80),), ())
    assert objects(found) == [("みかん", [1, 2, 30, 40])]


def test_the_output_of_detect_is_read_with_its_scores_and_its_cap(tmp_path):
    line = {"image": "a.jpg", "detections": [{"label": "x", "confidence": 0.4, "box": [0, 0, 5, 5]}], "capped": True}
    found = read(save(tmp_path, {"d.jsonl": f'{json.dumps(line)}\n{{"image": "b.jpg", "detections": []}}\n'}))
    assert (len(found.answers), found.scores.tolist()) == (2, [0.4])
    assert "limit of detections" in found.notices[0]


def test_annotators_answer_one_image_each_but_nobody_twice(tmp_path):
    records = [RECORD | {"annotator": "a"}, RECORD | {"annotator": 7, "objects": []}]
    assert [each.annotator for each in read(save(tmp_path, {"a.json": records})).answers] == ["a", "7"]
    with pytest.raises(KenpinError, match=r"2 answers for 箱.jpg by a"):
        read(save(tmp_path, {"a.json": records[:1] * 2}))


@pytest.mark.parametrize(
    "polygon", [[1, 2, 9, 2, 5, 8], [[1, 2], [9, 2], [5, 8]], [[1, 2, 9, 2, 5, 8]], [[[1, 2], [9, 2], [5, 8]]]]
)
def test_a_polygon_may_be_flat_or_in_pairs(with_objects, polygon):
    found = with_objects({"label": "x", "polygon": polygon})
    assert [part.tolist() for part in found.shapes[0].parts] == [[[1, 2], [9, 2], [5, 8]]]
    assert objects(found) == [("x", [1, 2, 9, 8])]


def test_masks_and_cuboids_are_read(with_objects):
    cuboid = {"center": [1, 2, 3], "size": [4, 5, 6], "rotation": [0, 0, 0, 2]}
    found = with_objects(
        {"label": "x", "mask": {"size": [80, 100], "counts": [82, 3, 7915]}}, {"label": "x", "cuboid": cuboid}
    )
    assert (mask_area(found.shapes[0]), found.boxes[0].tolist()) == (3, [1, 2, 2, 5])
    assert found.shapes[1].rotation == (0, 0, 0, 1)
    assert np.isnan(found.boxes[1]).all()


@pytest.mark.parametrize(
    ("fields", "boxes", "notice"),
    [
        ({"box": [30, 40, 1, 2]}, [[1, 2, 30, 40]], "Swapped corners"),
        ({"box": [-5, 2, 130, 40]}, [[0, 2, 100, 40]], "clipped"),
        ({"box": [5, 2, 5, 40]}, [], "no area"),
        ({"box": [200, 2, 230, 40]}, [], "no area"),
        ({"box": [5, 2, 5, 40], "confidence": 0.9}, [[5, 2, 5, 40]], "can match nothing"),
        ({"polygon": [[1, 2], [3, 4]]}, [], "under three points"),
        ({"box": [1, 2, 3, 4], "label": " "}, [], "no label"),
    ],
)
def test_what_is_mended_or_left_out_is_reported_with_its_record(with_objects, fields, boxes, notice):
    found = with_objects({"label": "x"} | fields)
    assert found.boxes.tolist() == boxes
    assert any(notice in each and "truth.json, record 1 (箱.jpg), object 1" in each for each in found.notices)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"box": [1, 2, float("nan"), 4]},
        {"box": [1, 2, float("inf"), 4]},
        {"box": [1, 2, 3]},
        {"box": [1, 2, 3, 4], "confidence": float("nan")},
        {"box": [1, 2, 3, 4], "confidence": 87},
        {"polygon": [1, 2, 3, 4, 5, float("nan")]},
        {"polygon": [1, 2, 3, 4, 5, 1e300]},
        {"polygon": [[1, 2], [3], 4]},
        {"mask": {"size": [80, 100], "counts": [1, 2]}},
        {"mask": {"size": [80, 100], "counts": "!!"}},
        {"mask": {"size": [8, 10], "counts": [70, 10]}},
        {"cuboid": {"center": [0, 0, 0], "size": [1, 0, 1], "rotation": [0, 0, 0, 1]}},
    ],
    ids=str,
)
def test_what_has_no_plain_meaning_is_refused_with_its_record(with_objects, fields):
    with pytest.raises(KenpinError, match=r"truth.json, record 1"):
        with_objects({"label": "x"} | fields)


def test_a_fault_is_located_and_told_once_in_a_long_file(tmp_path):
    swapped = {"objects": [{"label": "x", "box": [9, 9, 1, 1]}]}
    records = [RECORD | {"image": f"{n}.jpg"} | (swapped if n >= 4990 else {}) for n in range(5000)]
    (notice,) = read(save(tmp_path, {"a.json": records})).notices
    assert "record 4991 (4990.jpg)" in notice
    assert notice.endswith("and 5 more.")


def test_differences_that_cannot_be_seen_make_no_new_label(with_objects):
    found = with_objects(*({"label": label, "box": [1, 2, 3, 4]} for label in ("caf\u00e9", " cafe\u0301", "Café")))
    assert (found.label_names, found.label.tolist()) == (("café", "Café"), [0, 0, 1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{TEXT}\n{TEXT[:-9]}", "line 2: not valid JSON"),
        (f'{TEXT}\n{{"image": "b.jpg"}}', 'record 2: it has no "objects"'),
        ('{"hello": 1}', "not an annotation file"),
        ("", "no records"),
        (TEXT.encode("cp932"), "record 1: Invalid UTF-8"),
        ('{"image": "a", "objects": [], "x": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_broken_file_gets_a_message_that_names_the_cause(tmp_path, content, message):
    with pytest.raises(KenpinError, match=message):
        read(save(tmp_path, {"a.jsonl": content}))


def test_an_oversized_or_missing_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_FILE_BYTES", 10)
    with pytest.raises(LimitError, match="limit for one annotation file is 10"):
        read(save(tmp_path, {"a.json": RECORD}))
    with pytest.raises(NotFoundError):
        read(tmp_path / "absent.json")


def test_detections_that_were_saved_inside_a_data_set_are_not_taken_for_its_labels(tmp_path):
    detected = {"image": "a.jpg", "detections": [{"label": "guess", "confidence": 0.5, "box": [1, 2, 30, 40]}]}
    save(
        tmp_path, {"found.jsonl": json.dumps(detected), "labels.csv": "image,label,x1,y1,x2,y2\na.jpg,truth,1,2,30,40"}
    )
    assert read(tmp_path).label_names == ("truth",)
    assert read(tmp_path / "found.jsonl").label_names == ("guess",)
