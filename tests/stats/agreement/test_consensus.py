from dataclasses import replace

import numpy as np
import pytest

from kenpin.shapes.boxes import box_iou
from kenpin.shapes.masks import mask_area
from kenpin.shapes.outlines import Cuboid, Polygon
from kenpin.stats.agreement import Vote, consensus, find_consensus
from tests.support.annotators import Habits, answered, simulate

BOX, NEAR, LOOSE, ELSEWHERE = [10, 10, 30, 30], [11, 10, 32, 30], [5, 5, 40, 40], [50, 50, 60, 60]


def one_image(*answers, size=(None, None), **options):
    return find_consensus(
        answered(*(("1", name, each) for name, each in zip("abcde", answers, strict=False)), size=size), **options
    )


def outcomes(agreed):
    return sorted((conflict.outcome, *conflict.kinds) for conflict in agreed.conflicts)


def test_answers_that_match_agree_and_give_the_median_box():
    agreed = one_image([BOX], [NEAR], [[12, 9, 31, 35]])
    assert agreed.agreed
    assert agreed.annotations.boxes.tolist() == [[11, 10, 31, 30]]
    assert [(answer.image, answer.annotator) for answer in agreed.annotations.answers] == [("1", None)]


def test_empty_answers_agree_on_an_empty_image_and_one_answer_agrees_with_nobody():
    empty, alone = one_image([], []), one_image([BOX])
    assert (empty.agreed, len(empty.annotations.answers), len(empty.annotations)) == (True, 1, 0)
    assert (alone.agreed, alone.left_out, alone.annotations.answers, alone.conflicts) == (False, ["1"], (), [])


@pytest.mark.parametrize(
    ("answers", "objects", "expected"),
    [
        (([BOX], []), 0, [("unresolved", "presence")]),
        (([BOX], [LOOSE]), 0, [("unresolved", "outline")]),
        (([("cat", BOX)], [("dog", NEAR)]), 0, [("unresolved", "label")]),
        (([BOX], [NEAR], [ELSEWHERE]), 1, [("dropped", "presence"), ("kept", "presence")]),
        (([BOX], [NEAR], [LOOSE]), 1, [("kept", "outline")]),
        (([BOX], [LOOSE], []), 0, [("unresolved", "presence", "outline")]),
        (([BOX, NEAR], [BOX]), 1, [("unresolved", "presence")]),
    ],
)
def test_each_conflict_says_what_it_is_about_and_how_it_ended(answers, objects, expected):
    agreed = one_image(*answers)
    assert (agreed.agreed, len(agreed.annotations), outcomes(agreed)) == (False, objects, expected)


def test_the_label_is_voted_and_the_votes_are_listed():
    agreed = one_image([("cat", BOX)], [("dog", BOX)], [("dog", NEAR)], [])
    assert [agreed.annotations.label_names[label] for label in agreed.annotations.label] == ["dog"]
    [conflict] = agreed.conflicts
    assert (conflict.votes[0], conflict.absent) == (Vote("a", "cat", tuple(BOX)), ["d"])


def test_the_quorum_can_be_set():
    answers = [BOX, ELSEWHERE], [NEAR], []
    assert [len(one_image(*answers, quorum=quorum).annotations) for quorum in (1, 2, 3)] == [2, 1, 0]
    assert one_image(*answers, quorum=4).left_out == ["1"]


def test_unresolved_objects_can_be_marked_so_that_an_evaluation_ignores_them():
    found = one_image([BOX, ELSEWHERE], [BOX], mark_unresolved=True).annotations
    assert (found.boxes.tolist(), found.difficult.tolist()) == ([BOX, ELSEWHERE], [False, True])


def test_an_answer_on_a_smaller_copy_is_brought_to_the_larger():
    given = answered(("1", "a", [BOX]), ("1", "b", [[20, 20, 60, 60]]), size=(100, 100))
    found = find_consensus(replace(given, answers=(given.answers[0], replace(given.answers[1], width=200, height=200))))
    assert (found.annotations.boxes.tolist(), found.annotations.answers[0].width) == ([[20, 20, 60, 60]], 200)


def test_polygons_fuse_to_a_mask_or_where_the_size_is_unknown_to_a_polygon():
    def square(side):
        return [Polygon((10 + side * np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float),))]

    sized, unsized = (one_image(square(20), square(20), square(24), size=size) for size in [(64, 48), (None, None)])
    [mask], [polygon] = sized.annotations.shapes, unsized.annotations.shapes
    assert (mask.width, mask.height, mask_area(mask)) == (64, 48, 400)
    assert sorted(polygon.parts[0].tolist()) == [[10, 10], [10, 30], [30, 10], [30, 30]]
    assert sized.annotations.boxes.tolist() == unsized.annotations.boxes.tolist() == [BOX]


def test_cuboids_fuse():
    [fused] = one_image(*([Cuboid((x, 0, 0), (4, 2, 1), (0, 0, 0, 1))] for x in (0, 0.2, 1))).annotations.shapes
    assert (fused.center, fused.size) == ((0.2, 0, 0), (4, 2, 1))


def test_the_consensus_is_nearer_the_truth_than_any_annotator(monkeypatch):
    truth, answers = simulate([Habits(jitter=0)], 60), simulate([Habits(0.06, miss=0.1, mislabel=0.1)] * 5, 60)
    whole = find_consensus(answers)
    monkeypatch.setattr(consensus, "_BATCH", 1000)
    assert find_consensus(answers).conflicts == whole.conflicts

    def nearness(found, first=0):
        own = found.rows_by_answer()[first : first + 60]
        pairs = zip(truth.rows_by_answer(), own, strict=True)
        return np.mean([box_iou(truth.boxes[a, None], found.boxes[b]).max(axis=1, initial=0) for a, b in pairs])

    assert nearness(whole.annotations) > max(nearness(answers, 60 * index) for index in range(5)) + 0.1
