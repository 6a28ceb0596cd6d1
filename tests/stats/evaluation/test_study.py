from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from kenpin.errors import KenpinError
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.outlines import Polygon
from kenpin.stats.evaluation.align import Selection
from kenpin.stats.evaluation.matching import Matching
from kenpin.stats.evaluation.scores import score
from kenpin.stats.evaluation.study import Settings, evaluate, fingerprint

A, B, C, FAR = (0, 0, 10, 10), (20, 0, 30, 10), (40, 0, 50, 10), (90, 90, 99, 99)
seeds = st.integers(0, 10**6)


def objects(images, **columns):
    """From {image: [(label, box) or (label, box, score)]}."""
    rows = [(index, *row, np.nan)[:4] for index, each in enumerate(images.values()) for row in each]
    answer, labels, boxes, scores = zip(*rows, strict=True) if rows else [()] * 4
    answers = [name if isinstance(name, Answer) else Answer(name) for name in images]
    return Annotations.from_columns(answers, answer, labels, boxes, scores=scores, **columns)


def run(truth, found, **options):
    return evaluate(objects(truth), objects(found), Settings(**options))


def counts(evaluation):
    overall = evaluation.result.scores.overall
    return overall.tp, overall.fp, overall.fn


def random_sets(seed, digits=12):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(0, 100, (25, 2))
    boxes = np.hstack([corner, corner + rng.uniform(25, 130, (25, 2)) / rng.choice([1, 2], (25, 1))])
    answers, image, label = [Answer(f"{i}.jpg") for i in range(5)], rng.integers(4, size=25), rng.choice([*"abc"], 25)
    source = rng.integers(25, size=60)
    return (
        Annotations.from_columns(answers, image, label.tolist(), boxes, crowd=rng.random(25) < 0.15),
        Annotations.from_columns(
            answers,
            np.where(rng.random(60) < 0.9, image[source], 4),
            np.where(rng.random(60) < 0.8, label[source], rng.choice([*"abcd"], 60)).tolist(),
            boxes[source] + rng.uniform(-6, 6, (60, 4)),
            scores=rng.random(60).round(digits),
        ),
    )


def as_coco(each, names):
    coco = COCO()
    rows = zip(each.answer.tolist(), each.label, each.boxes.tolist(), each.scores, each.crowd, strict=True)
    coco.dataset = {
        "images": [{"id": index} for index in range(len(each.answers))],
        "categories": [{"id": index} for index in range(len(names))],
        "annotations": [
            {"id": index, "image_id": image, "category_id": names.index(each.label_names[label]), "score": confidence}
            | {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1), "iscrowd": int(crowd)}
            for index, (image, label, (x1, y1, x2, y2), confidence, crowd) in enumerate(rows, 1)
        ],
    }
    coco.createIndex()
    return coco


@settings(max_examples=20)
@given(seeds)
def test_counts_and_ap_equal_pycocotools(seed):
    truth, found = random_sets(seed)
    ours = evaluate(truth, found, Settings(confidence=0))
    theirs = COCOeval(as_coco(truth, "abcd"), as_coco(found, "abcd"), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    assert [-1 if value is None else value for value in ours.result.boxes.figures.values()] == pytest.approx(
        theirs.stats
    )
    cells = [cell for cell in theirs.evalImgs if cell and cell["aRng"] == theirs.params.areaRng[0]]
    hits = np.concatenate([cell["dtMatches"][0][cell["dtIgnore"][0] == 0] > 0 for cell in cells])
    assert counts(ours) == (hits.sum(), (~hits).sum(), (~truth.crowd).sum() - hits.sum())


@settings(max_examples=20)
@given(seeds)
def test_the_order_of_images_labels_and_objects_changes_nothing(seed):
    def shuffled(each):
        turned = replace(each, answers=each.answers[::-1], answer=len(each.answers) - 1 - each.answer)
        turned = replace(turned, label_names=each.label_names[::-1], label=len(each.label_names) - 1 - each.label)
        return turned.select(np.random.default_rng(seed).permutation(len(each)))

    sets = random_sets(seed, digits=1)
    first, second = evaluate(*sets, Settings()), evaluate(*map(shuffled, sets), Settings())
    assert first.as_json() == second.as_json()
    assert fingerprint(first.truth) == fingerprint(second.truth) != fingerprint(first.truth.select(np.arange(24)))


@settings(max_examples=30)
@given(seeds, st.integers(0, 100))
def test_a_stored_matching_rescored_equals_a_fresh_one_and_all_its_views_agree(seed, hundredths):
    (truth, found), confidence = random_sets(seed, digits=2), hundredths / 100
    whole = evaluate(truth, found, Settings())
    scores = score(Matching.from_bytes(whole.result.matching.to_bytes()), confidence)
    assert scores == evaluate(truth, found.select(found.scores >= confidence), Settings(confidence)).result.scores
    errors, overall, point = scores.errors, scores.overall, whole.sweep[hundredths]
    assert (point.tp, point.fp, point.fn) == (overall.tp, overall.fp, overall.fn)
    assert overall.fp == sum(errors.values()) - errors["miss"]
    assert overall.fn == errors["wrong_label"] + errors["loose_box"] + errors["miss"]
    assert errors["wrong_label"] == sum(n for (a, b), n in scores.confusion.items() if a and b and a != b)
    for label, row in scores.classes.items():
        assert scores.confusion.get((label, label), 0) == row.tp
        assert sum(n for (true, _), n in scores.confusion.items() if true == label) == row.tp + row.fn
        assert sum(n for (_, detected), n in scores.confusion.items() if detected == label) == row.tp + row.fp


def test_each_kind_of_error_is_told_apart():
    truth = {"1": [("cup", A), ("cup", B), ("cup", C), ("pen", (60, 0, 70, 10))]}
    found = [("cup", A, 0.9), ("cup", A, 0.8), ("pen", B, 0.9), ("cup", (40, 0, 43, 10), 0.9), ("cup", FAR, 0.9)]
    errors = run(truth, {"1": found}).result.scores.errors
    assert errors == {"wrong_label": 1, "loose_box": 1, "duplicate": 1, "background": 1, "miss": 1}


def test_no_detections_give_recall_zero_and_no_precision():
    result = run({"1": [("cup", A)]}, {}).as_json()
    assert (result["overall"]["recall"], result["overall"]["precision"], result["coco"]["ap"]) == (0, None, 0)
    assert result["overall"]["undefined"] == {"precision": "nothing was detected"}


def test_with_nothing_on_either_side_everything_is_undefined():
    empty = objects({"1": []})
    result = evaluate(empty, empty, Settings(minimums={"recall": 0.5}), empty).as_json()
    assert [result["overall"]["f1"], result["coco"]["ap"], result["comparison"]["overall"]["f1"]["value"]] == [None] * 3
    assert result["acceptance"]["verdict"] == "inconclusive"
    assert msgspec.json.encode(result)


def test_a_detection_on_an_empty_image_or_of_an_unknown_label_is_false():
    evaluation = run({"1": [("cup", A)], "2": []}, {"1": [("cup", A, 1), ("dog", B, 1)], "2": [("cup", A, 1)]})
    assert counts(evaluation) == (1, 2, 0)
    assert evaluation.result.scores.classes["dog"].recall.value is None


@pytest.mark.parametrize("flag", ["crowd", "difficult"])
def test_an_ignored_region_is_never_missed_and_absorbs_detections(flag):
    truth = objects({"1": [("cup", (0, 0, 35, 10)), ("cup", FAR), ("cup", A)]}, **{flag: [True, True, False]})
    evaluation = evaluate(truth, objects({"1": [("cup", A, 1), ("cup", B, 1), ("pen", B, 1)]}), Settings())
    assert (counts(evaluation), evaluation.result.scores.ignored) == ((1, 1, 0), 1)


def test_counts_have_no_cap_but_ap_keeps_its_hundred_and_ignores_the_threshold():
    boxes = [(20 * i, 0, 20 * i + 10, 10) for i in range(400)]
    truth, found = {"1": [("cup", box) for box in boxes]}, {"1": [("cup", box, 0.5) for box in boxes]}
    assert counts(run(truth, found)) == (400, 0, 0)
    assert run(truth, found, confidence=0.9).result.boxes.figures["ar100"] == 0.25


def test_images_left_out_of_the_detections_count_as_missed_and_strays_are_not_scored():
    evaluation = run({"1.jpg": [("cup", A)], "2.jpg": [("cup", A)]}, {"x/1.png": [("cup", A, 1)], "3": [("cup", A, 1)]})
    assert counts(evaluation) == (1, 0, 1)
    assert [notice.split(": ")[-1] for notice in evaluation.notices] == ["2.jpg.", "3."]


def test_detections_without_confidence_count_but_have_no_ap_or_sweep():
    evaluation = run({"1": [("cup", A)]}, {"1": [("cup", A)]}, confidence=1)
    assert (counts(evaluation), evaluation.sweep, evaluation.result.boxes.figures["ap"]) == ((1, 0, 0), [], None)


def test_labels_are_matched_renamed_and_restricted():
    truth, found = {"1": [("Cup", A), ("pen", B), ("box", C)]}, {"1": [("ＣＵＰ", A, 1), ("biro", B, 1)]}
    evaluation = run(truth, found, selection=Selection({"BIRO": "Pen"}, ["cup", "pen"]))
    assert (counts(evaluation), list(evaluation.result.scores.classes)) == ((2, 0, 0), ["Cup", "pen"])
    assert "'ＣＵＰ' as 'Cup'" in evaluation.notices[0]


TWICE = {Answer("1", annotator="a"): [("cup", A)], Answer("1", annotator="b"): [("cup", B)]}


def test_one_annotator_can_be_chosen_as_the_truth():
    assert counts(run(TWICE, {"1": [("cup", B, 1)]}, selection=Selection(annotator="b"))) == (1, 0, 0)


@pytest.mark.parametrize(
    ("truth", "found", "selection", "message"),
    [
        ({"1": [("cup", A)]}, {"1": [("dog", A, 1)]}, Selection(), r"share no label.\n.*cup.\n.*dog"),
        ({"1": [("cup", A)]}, {"2": [("cup", A, 1)]}, Selection(), "share no image"),
        ({"1": [("cup", A)]}, {}, Selection(only=["cap"]), "No label is called 'cap'"),
        ({"1": [("cup", A)]}, {}, Selection({"cap": "cup"}), "No label is called 'cap'"),
        ({Answer("1", 64, 48): []}, {Answer("1", 48, 64): []}, Selection(), "different sizes"),
        (TWICE, {}, Selection(), "several answers, among a, b"),
        (TWICE, {}, Selection(annotator="c"), "no answers by 'c'"),
        ({}, {}, Selection(), "no images"),
    ],
)
def test_what_cannot_be_scored_is_refused_with_the_cause(truth, found, selection, message):
    with pytest.raises(KenpinError, match=message):
        run(truth, found, selection=selection)


def test_mask_ap_sees_what_box_ap_cannot():
    upper, lower = (Polygon((np.array([(0, 0), corner, (10, 10)], float),)) for corner in ((10, 0), (0, 10)))
    truth = objects({"1": [("cup", A)]}, shapes=[upper])
    for shape, ap in ((upper, 1), (lower, 0)):
        result = evaluate(truth, objects({"1": [("cup", A, 1)]}, shapes=[shape]), Settings()).result
        assert (result.boxes.figures["ap"], result.masks.figures["ap"]) == pytest.approx((1, ap))


def test_a_threshold_is_found_for_a_wanted_precision_or_recall():
    truth = {"1": [("cup", A), ("cup", B), ("cup", C), ("cup", (60, 0, 70, 10))]}
    found = {"1": [("cup", A, 0.9), ("cup", B, 0.61789), ("cup", FAR, 0.612), ("cup", C, 0.3)]}
    choices = run(truth, found, wanted={"precision": 0.9, "recall": 0.7}).choices
    assert [(each.confidence, each.overall.tp) for each in choices] == [(0.3, 3), (0.617, 2), (0.3, 3)]
    assert run(truth, found, wanted={"recall": 0.8}).choices[1].confidence is None


@pytest.mark.parametrize(
    ("images", "found", "verdict"),
    [(100, 100, "passed"), (100, 92, "inconclusive"), (10, 10, "inconclusive"), (100, 70, "failed")],
)
def test_acceptance_is_judged_on_the_interval(images, found, verdict):
    truth, detections = {str(i): [("cup", A)] for i in range(images)}, {str(i): [("cup", A, 1)] for i in range(found)}
    acceptance = run(truth, detections, minimums={"precision": 0.5, "recall": 0.9}).acceptance
    assert acceptance.verdict == verdict
    assert ((acceptance.criteria[1].images_needed or 0) > images) == (verdict == "inconclusive")


def test_a_comparison_finds_the_label_that_got_worse_and_corrects_for_the_others():
    truth = {str(i): [("cup", A), ("pen", B)] for i in range(100)}
    baseline = {str(i): [("cup", A, 1), ("pen", B, 1)] for i in range(100)}
    candidate = {name: rows[: 1 if int(name) < 30 else 2] for name, rows in baseline.items()}
    comparison = evaluate(objects(truth), objects(candidate), Settings(), objects(baseline)).comparison
    plain, corrected = comparison.classes["pen"]["recall"], comparison.corrected["pen"]["recall"]
    assert (comparison.overall["recall"].value, plain.value) == pytest.approx((-0.15, -0.3))
    assert corrected.interval[0] < plain.interval[0] < plain.interval[1] < corrected.interval[1] < 0
    assert comparison.corrected["cup"]["recall"].interval[1] > 0
