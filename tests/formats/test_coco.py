import json

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from kenpin.errors import KenpinError
from kenpin.formats import read, write
from kenpin.shapes.outlines import Polygon
from tests.support.annotation_files import objects, save
from tests.support.reference import reference

BIG = 2**70
OBJECT = {"image_id": "x-1", "category_id": -4, "bbox": [1, 2, 30, 40]}
FILE = {
    "images": [{"id": "x-1", "file_name": "a.jpg", "width": 100, "height": 80}, {"id": BIG, "file_name": "b.jpg"}],
    "categories": [{"id": -4, "name": "lime"}, {"id": "k", "name": "kiwi"}],
    "annotations": [OBJECT | {"area": 77.5, "iscrowd": 1, "segmentation": [[1, 2, 31, 2, 9, 42]]}],
}


@pytest.fixture
def truth(tmp_path):
    return read(save(tmp_path, {"truth.json": FILE}))


def test_ids_are_opaque_and_stated_values_survive(truth):
    assert [(each.image, each.image_id) for each in truth.answers] == [("a.jpg", "x-1"), ("b.jpg", str(BIG))]
    assert objects(truth) == [("lime", [1, 2, 31, 42])]
    assert (truth.areas.tolist(), truth.crowd.tolist(), type(truth.shapes[0])) == ([77.5], [True], Polygon)


def test_outlines_can_be_skipped_unless_they_give_the_box(tmp_path):
    boxless = FILE["annotations"][0] | {"bbox": [0, 0, 0, 0]}
    found = read(save(tmp_path, {"a.json": FILE | {"annotations": [*FILE["annotations"], boxless]}}), outlines=False)
    assert found.shapes[0] is None
    assert found.boxes.tolist() == [[1, 2, 31, 42]] * 2


def test_a_result_list_takes_its_names_from_the_truth(tmp_path, truth):
    results = [{"image_id": str(BIG), "category_id": "k", "bbox": [0, 0, 5, 5], "score": 0.5}] * 9000
    results += [OBJECT | {"category_id": 99, "score": 0.1}, OBJECT | {"image_id": 5, "score": 0.2}]
    found = read(save(tmp_path, {"results.json": results}), truth=truth)
    assert [found.answers[index].image for index in found.answer[-3:]] == ["b.jpg", "a.jpg", "5"]
    assert [label for label, _ in objects(found)[-3:]] == ["kiwi", "99", "lime"]
    assert found.notices == ("No COCO truth names these categories, so their ids are the labels: 99.",)


def test_an_empty_result_list_answers_every_image_with_nothing(tmp_path, truth):
    found = read(save(tmp_path, {"results.json": []}), truth=truth)
    assert (found.answers, len(found)) == (truth.answers, 0)


def test_a_result_list_finds_images_by_number_when_the_truth_has_no_ids(tmp_path):
    truth = read(save(tmp_path, {"t.json": {"image": "val/000042.jpg", "objects": []}}))
    found = read(save(tmp_path, {"r.json": [OBJECT | {"image_id": 42}]}), truth=truth)
    assert [each.image for each in found.answers] == ["val/000042.jpg"]


def test_files_that_reuse_names_and_ids_stay_apart(tmp_path):
    save(tmp_path, {"set/train/coco.json": FILE, "set/val/coco.json": FILE})
    truth = read(tmp_path / "set")
    assert [each.image for each in truth.answers] == ["train/a.jpg", "train/b.jpg", "val/a.jpg", "val/b.jpg"]
    with pytest.raises(KenpinError, match=r"could be train/a.jpg or val/a.jpg"):
        read(save(tmp_path, {"results.json": [OBJECT]}), truth=truth)


def test_raters_become_annotators_and_one_who_drew_nothing_still_answered(tmp_path):
    images = [FILE["images"][0] | {"rater_list": ["r1", "r2"]}, FILE["images"][1]]
    found = read(save(tmp_path, {"a.json": FILE | {"images": images, "annotations": [OBJECT | {"rater_id": "r2"}]}}))
    assert [(each.image, each.annotator) for each in found.answers] == [("a.jpg", "r1"), ("a.jpg", "r2")]
    assert found.answer.tolist() == [1]
    assert "b.jpg" in found.notices[0]


@pytest.mark.parametrize(
    "fields",
    [{"image_id": 3}, {"category_id": 3}, {"bbox": [1, 2]}, {"bbox": None}, {"segmentation": [[1, 2, 3]]}],
    ids=str,
)
def test_a_broken_annotation_is_refused_by_number(tmp_path, fields):
    with pytest.raises(KenpinError, match=r"a.json, annotation 2"):
        read(save(tmp_path, {"a.json": FILE | {"annotations": [OBJECT, OBJECT | fields]}}))


@pytest.mark.parametrize(("kind", "expected"), [("bbox", 0.504581), ("segm", 0.319545)])
def test_the_published_figures_survive_reading_and_writing(tmp_path, kind, expected):
    truth = read(reference("data/cocoapi/instances_val2014_100.json"))
    results = read(reference(f"data/cocoapi/instances_val2014_fake{kind}100_results.json"), truth=truth)
    assert truth.notices == results.notices == ()
    write(truth, tmp_path / "truth.json", "coco")
    write(results, tmp_path / "results.json", "coco")
    written = json.loads((tmp_path / "results.json").read_text())
    names = {each["id"]: each["name"] for each in written["categories"]}
    ids = {name: int(category) for category, name in truth.categories}
    coco = COCO(tmp_path / "truth.json")
    found = coco.loadRes([each | {"category_id": ids[names[each["category_id"]]]} for each in written["annotations"]])
    evaluation = COCOeval(coco, found, kind)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(expected, abs=5e-7)
