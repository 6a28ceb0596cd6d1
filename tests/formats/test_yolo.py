import pytest

from kenpin.errors import KenpinError
from kenpin.formats import read, share_sizes
from kenpin.shapes.annotations import Answer
from tests.support.annotation_files import blank_photo, objects, save, save_zip

LINE = "1 0.5 0.5 0.2 0.4\n"
KIWI = [("kiwi", [80, 30, 120, 70])]
SET = {"data.yaml": "names: [lime, kiwi]", "labels/val/a.txt": LINE, "images/val/a.jpg": blank_photo()}


@pytest.mark.parametrize("entry", [".", "data.yaml", "labels", "labels/val", "labels/val/a.txt"])
def test_any_way_into_a_data_set_finds_its_names_and_photos(tmp_path, entry):
    save(tmp_path, SET)
    found = read(tmp_path / entry)
    assert (objects(found), found.notices) == (KIWI, ())


def test_a_zip_and_separate_photos_read_alike(tmp_path):
    assert objects(read(save_zip(tmp_path / "a.zip", {f"top/{name}": each for name, each in SET.items()}))) == KIWI
    save(tmp_path, {"x/a.txt": LINE, "x/classes.txt": "lime\r\nkiwi\r\n", "y/A.PNG": blank_photo(format="PNG")})
    assert objects(read(tmp_path / "x", images=tmp_path / "y")) == KIWI


def test_namesakes_in_two_splits_keep_their_own_photos(tmp_path):
    save(tmp_path, SET | {"labels/train/a.txt": LINE, "images/train/a.jpg": blank_photo(50, 50)})
    found = read(tmp_path)
    assert found.answers == (Answer("images/train/a.jpg", 50, 50), Answer("images/val/a.jpg", 200, 100))
    assert "Several splits" in found.notices[0]


def test_an_empty_or_absent_label_file_is_an_empty_answer(tmp_path):
    save(tmp_path, SET | {"labels/val/b.txt": "", "images/val/b.jpg": blank_photo(), "images/val/c.jpg": blank_photo()})
    found = read(tmp_path)
    assert [each.image for each in found.answers] == [f"images/val/{name}.jpg" for name in "abc"]
    assert found.notices == ("Photos with no label file count as empty: images/val/c.jpg.",)


def test_class_names_stay_text(tmp_path):
    save(tmp_path, SET | {"data.yaml": "names:\n  1: no\n  0: 007\n"})
    assert read(tmp_path).label_names == ("007", "no")


def test_polygons_scores_and_keypoints(tmp_path):
    save(tmp_path, SET | {"labels/val/a.txt": "1 0.4 0.3 0.6 0.3 0.5 0.7 0.9\n1 0.5 0.5 0.2 0.4 0.25"})
    found = read(tmp_path)
    assert (objects(found), found.scores.tolist()) == (KIWI * 2, [0.9, 0.25])
    assert found.shapes[0].parts[0].tolist() == [[80, 30], [120, 30], [100, 70]]
    save(
        tmp_path,
        {"data.yaml": "names: [lime, kiwi]\nkpt_shape: [1, 3]", "labels/val/a.txt": f"{LINE.strip()} 0.5 0.5 2"},
    )
    found = read(tmp_path)
    assert objects(found) == KIWI
    assert "Keypoints" in found.notices[0]


@pytest.mark.parametrize(
    "line", ["1 80 30 40 40", "2 0.5 0.5 0.2 0.4", "1 0.5 0.5", "kiwi 0.5 0.5 0.2 0.4", "1 nan 0.5 0.2 0.4"]
)
def test_a_damaged_label_file_is_refused_not_passed_over(tmp_path, line):
    save(tmp_path, SET | {"labels/val/b.txt": line})
    with pytest.raises(KenpinError, match=r"labels/val/b.txt, line 1"):
        read(tmp_path)


@pytest.mark.parametrize(
    "settings", ["names:\n" + "- " * 5000, "a: &a [x]\nnames: [*a, *a]", "names: [", "#" * 2**21], ids=range(4)
)
def test_a_deep_huge_or_broken_data_yaml_is_refused(tmp_path, settings):
    save(tmp_path, SET | {"data.yaml": settings})
    with pytest.raises(KenpinError, match=r"data.yaml"):
        read(tmp_path)


def test_predictions_take_sizes_and_names_from_the_truth(tmp_path):
    save(tmp_path / "set", SET | {"labels/val/b.txt": LINE, "images/val/b.jpg": blank_photo()})
    truth = read(tmp_path / "set")
    found = read(save(tmp_path, {"run/a.txt": "1 0.5 0.5 0.2 0.4 0.8"}).parent, truth=truth)
    assert (found.answers, objects(found)) == (truth.answers, KIWI)


def test_labels_without_photos_take_their_size_from_a_partner_or_are_refused(tmp_path):
    save(tmp_path, {"set/classes.txt": "lime\nkiwi", "set/labels/a.txt": LINE})
    fractions = read(tmp_path / "set")
    assert fractions.answers[0].fractional
    assert share_sizes(fractions, fractions)[0].boxes.tolist() == fractions.boxes.tolist()
    sized = read(save(tmp_path, {"d.json": {"image": "shots/a.jpg", "width": 200, "height": 100, "objects": []}}))
    assert objects(share_sizes(fractions, sized)[0]) == KIWI
    with pytest.raises(KenpinError, match="fractions of the image in one set and pixels in another"):
        read(save(tmp_path, {"d.json": {"image": "a.jpg", "objects": []}}), truth=fractions)
