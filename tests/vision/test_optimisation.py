import pytest

from kenpin.errors import KenpinError
from kenpin.shapes.annotations import Answer
from kenpin.shapes.detections import Detections
from kenpin.vision.comparison import Trial, difference
from kenpin.vision.optimisation import objections, split_photos


def files(folder, contents):
    paths = [folder / f"{number}.jpg" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(str(content))
    return paths


def trial(*photos, seconds=1.0):
    """Each photo is a list of (label, score, left edge)."""
    found = [
        Detections.from_records([{"label": a, "confidence": b, "box": [x, 0, x + 10, 10]} for a, b, x in objects])
        for objects in photos
    ]
    return Trial("engine", 1, [(Answer(str(number)), each) for number, each in enumerate(found)], [seconds])


def test_no_photo_both_calibrates_and_judges_even_as_a_copy(tmp_path):
    paths = files(tmp_path, [*range(20), *range(20), "bad"])
    split = split_photos(paths, None, lambda path: path.read_text() != "bad")
    assert sorted(int(path.read_text()) for path in split.calibration + split.judging) == list(range(20))
    assert len(split.judging) == 10
    assert split == split_photos(paths[::-1], None, lambda path: path.read_text() != "bad")


def test_labelled_photos_are_kept_for_judging(tmp_path):
    paths = files(tmp_path, range(30))
    assert sorted(split_photos(paths, paths[:8], bool).judging) == sorted(paths[:8])


def test_too_few_photos_are_refused(tmp_path):
    with pytest.raises(KenpinError, match="at least 16 different photos, and there are 3"):
        split_photos(files(tmp_path, [1, 2, 3] * 10), None, bool)


def test_an_object_differs_if_it_is_lost_relabelled_or_doubled_but_not_if_it_slips_under_the_threshold():
    before = trial([("a", 0.9, 0), ("a", 0.26, 20)], [("a", 0.9, 0), ("a", 0.9, 20), ("a", 0.9, 40)], [])
    after = trial([("a", 0.9, 0), ("a", 0.24, 20)], [("b", 0.9, 0), ("a", 0.9, 20), ("a", 0.5, 21)], [])
    change = difference(before, after, 0.25)
    assert change.detections == 9
    assert change.shared.value == pytest.approx(5 / 9)
    assert change.same_counts.value == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("count", "kept", "seconds", "loss", "objection"),
    [
        (20, 20, 0.5, 0.9, None),
        (20, 20, 0.99, None, "no faster on this CPU"),
        (20, 15, 0.5, None, "14.3% of the detections differ; the tolerance is 5.0%"),
        (20, 20, 0.5, 1.1, "loses 1.10 points"),
        (0, 0, 0.5, None, "0 detections"),
    ],
)
def test_a_build_must_be_faster_and_within_tolerance(count, kept, seconds, loss, objection):
    objects = [("a", 0.9, 20 * place) for place in range(count)]
    before, after = trial(objects), trial(objects[:kept], seconds=seconds)
    found = objections(before, after, difference(before, after, 0.25), loss, max_change=0.05, max_loss=1)
    assert [objection in each for each in found] == ([True] if objection else [])
