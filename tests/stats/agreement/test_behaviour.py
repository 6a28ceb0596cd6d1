import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from kenpin.errors import KenpinError, LimitError
from kenpin.shapes.outlines import Cuboid, Polygon
from kenpin.stats.agreement import baseline, comparison, find_consensus, join_sources, measure_agreement, study
from tests.support.annotators import Habits, answered, simulate

CAREFUL = Habits()
BOX, ELSEWHERE = [0, 0, 10, 10], [50, 50, 60, 60]


@pytest.fixture
def sampled(monkeypatch):
    """Small sets get the sampled baseline that large ones do."""
    monkeypatch.setattr(baseline, "_AFFORDABLE", 200_000)
    monkeypatch.setattr(baseline, "_SAMPLE", 100_000)


def headline(result):
    closeness = result.localisation, result.overall
    return [result.detection, result.classification, *(e for each in closeness for e in (each.sigma, each.ks))]


def second_annotator(annotations):
    return annotations.answer >= len(annotations.answers) // 2


@pytest.mark.parametrize(("objects", "layout", "images"), [(1, "centred", 20_000), (30, "scattered", 80)])
@pytest.mark.parametrize("cheat", ["blind", "one fixed box", "shuffled"])
def test_an_annotator_who_never_looks_scores_nothing(cheat, objects, layout, images, sampled):
    annotations = simulate([CAREFUL, Habits(blind=cheat == "blind")], images, objects, layout)
    second = second_annotator(annotations)
    if cheat == "shuffled":
        moved = np.where(second, images + np.random.default_rng(0).permutation(images)[annotations.answer % images], 0)
        annotations = replace(annotations, answer=np.where(second, moved, annotations.answer))
    if cheat == "one fixed box":
        annotations.boxes[second] = annotations.boxes[0]
        annotations = annotations.select(~second | (np.arange(len(second)) % objects == 0))
    result = measure_agreement(annotations)
    assert abs(result.detection.value) < 0.05
    assert abs(result.localisation.sigma.value) < 0.05
    assert result.verdict.kind == "chance"


@pytest.mark.parametrize(("objects", "layout"), [(1, "centred"), (7, "scattered")])
@pytest.mark.parametrize("pad", [(0.1, 0.1), (0.1, 0.3), (0.3, 0.3)])
def test_padding_is_called_loose_and_not_missed(pad, objects, layout, sampled):
    before, after = (measure_agreement(simulate([CAREFUL, Habits(pad=p)], 200, objects, layout)) for p in ((0, 0), pad))
    assert after.detection.value < before.detection.value or pad == (0.1, 0.1)  # an IoU of 0.69 still matches
    assert (after.localisation.sigma.value or 0) < before.localisation.sigma.value - 0.2
    assert after.verdict.kind == "loose"
    assert "missed" not in after.verdict.findings
    assert after.annotators[1].habits == ["draws larger than the others"]


def test_misses_lower_detection_and_leave_localisation_alone():
    def measure(miss):
        return measure_agreement(simulate([Habits(0.02, miss=miss)] * 2, 4000))

    sigma = measure(0).localisation.sigma.value
    for miss, detection, verdict in [(0.01, 0.99, "agree"), (0.1, 0.89, "missed"), (0.3, 0.70, "missed")]:
        result = measure(miss)
        assert result.detection.value == pytest.approx(detection, abs=0.015)
        assert result.localisation.sigma.value == pytest.approx(sigma, abs=0.01)
        assert result.verdict.findings == [verdict]


def test_random_labels_change_classification_alone(sampled):
    before, after = (measure_agreement(simulate([CAREFUL, Habits(mislabel=share)])) for share in (0, 1))
    assert (after.detection, after.localisation, after.overall) == (
        before.detection,
        before.localisation,
        before.overall,
    )
    assert before.classification.value > 0.99
    assert abs(after.classification.value) < 0.05
    assert after.verdict.findings == ["mislabelled"]


@pytest.mark.parametrize("images", [12, 150], ids=["all other images", "sampled"])
def test_renaming_and_reordering_change_nothing(images, sampled):
    rng = np.random.default_rng(0)
    given = simulate([Habits(0.08, miss=0.2, mislabel=0.2)] * 3, images, (0, 8), "centred")
    given = replace(given, boxes=(given.boxes / 40).round() * 40)  # many ties
    order = rng.permutation(len(given.answers))
    names = {"a0": "z", "a1": "y", "a2": "x"}
    answers = [given.answers[index] for index in order]
    shuffled = replace(given, answers=tuple(answers), answer=np.argsort(order)[given.answer])
    shuffled = shuffled.select(rng.permutation(len(given)))
    renamed = replace(
        shuffled, answers=tuple(replace(a, image=a.image[::-1], annotator=names[a.annotator]) for a in answers)
    )

    result, other = measure_agreement(given), measure_agreement(renamed)
    assert (result.chance.sample is None) == (images == 12)
    assert measure_agreement(shuffled) == result
    assert find_consensus(shuffled).conflicts == find_consensus(given).conflicts
    assert [*headline(other), other.presence_alpha, other.labels] == [
        *headline(result),
        result.presence_alpha,
        result.labels,
    ]
    assert [replace(row, annotator=names[row.annotator]) for row in result.annotators] == other.annotators[::-1]
    assert [row.image[::-1] for row in other.worst_images] == [row.image for row in result.worst_images]


def test_a_sampled_baseline_is_stated_and_close_to_the_full_one(request):
    annotations = simulate([Habits(miss=0.1)] * 2, 200, 3, "centred")
    full = measure_agreement(annotations)
    request.getfixturevalue("sampled")
    sample = measure_agreement(annotations)
    assert sample.chance.comparisons == 400 * sample.chance.sample < full.chance.comparisons == 400 * 199
    assert [e.value for e in headline(sample)] == pytest.approx([e.value for e in headline(full)], abs=0.02)


def test_a_verdict_from_a_few_images_asks_for_more():
    few, many = (measure_agreement(simulate([CAREFUL] * 2, images)).verdict for images in (4, 40))
    assert few.kind == many.kind == "agree"
    assert ["More images are needed" in each.sentences[-1] for each in (few, many)] == [True, False]


def test_an_empty_answer_counts_and_an_image_never_given_does_not():
    shared = [("1", "a", [BOX]), ("1", "b", [BOX]), ("2", "a", [ELSEWHERE]), ("2", "b", [ELSEWHERE]), ("3", "a", [BOX])]
    never_given, empty = (measure_agreement(answered(*shared, *more)) for more in ([], [("3", "b", [])]))
    assert (never_given.detection.value, never_given.coverage.measured, never_given.coverage.single_answer) == (1, 2, 1)
    assert (empty.counts.unmatched, empty.coverage.measured) == (1, 3)


def test_the_size_of_an_image_is_scaled_away():
    given = simulate([Habits(miss=0.1)] * 2, 40, 3, "centred")
    answers = tuple(replace(a, width=a.width * (1 + i % 4), height=a.height * 2) for i, a in enumerate(given.answers))
    factors = np.array([[1 + i % 4, 2] * 2 for i in range(80)])
    stretched = measure_agreement(replace(given, answers=answers, boxes=given.boxes * factors[given.answer]))
    assert stretched.settings.scaled
    assert [e.value for e in headline(stretched)] == pytest.approx(
        [e.value for e in headline(measure_agreement(given))]
    )


def test_agreement_worse_than_chance_is_negative():
    swapped = answered(("1", "a", [BOX]), ("1", "b", [ELSEWHERE]), ("2", "a", [ELSEWHERE]), ("2", "b", [BOX]),
                       ("3", "a", [BOX]), ("3", "b", [ELSEWHERE]))  # fmt: skip
    result = measure_agreement(swapped)
    assert (result.detection.value, result.overall.sigma.value) == pytest.approx((-2, -1))


def twice(first, second):
    return answered(("1", "a", first[0]), ("1", "b", first[1]), ("2", "a", second[0]), ("2", "b", second[1]))


@pytest.mark.parametrize(
    ("annotations", "measure", "reason"),
    [
        (answered(), 0, "fewer than two images"),
        (answered(("1", "a", [BOX]), ("2", "a", [BOX])), 0, "fewer than two images"),
        (answered(("1", "a", [BOX]), ("1", "b", [BOX])), 4, "fewer than two images"),
        (twice([[], []], [[], []]), 0, "nobody drew"),
        (twice([[BOX], []], [[BOX], [ELSEWHERE]]), 1, "no objects match"),
        (twice([[BOX], [BOX]], [[ELSEWHERE], [ELSEWHERE]]), 1, "single label"),
        (twice([[BOX], [BOX]], [[BOX], [BOX]]), 0, "above 0.95"),
        (twice([[BOX], [BOX]], [[ELSEWHERE], [ELSEWHERE]]), 2, "overall σ and the raw mean IoU"),
    ],
)
def test_what_is_undefined_says_why(annotations, measure, reason):
    result = measure_agreement(annotations)
    assert reason in headline(result)[measure].reason
    json.dumps(msgspec.to_builtins(result), allow_nan=False)


def test_two_polygons_with_one_bounding_box_do_not_agree_perfectly():
    def image(x):
        corners = np.array([(x, 0), (x + 10, 0), (x + 10, 10), (x, 10)], float)
        return [Polygon((corners[:3],))], [Polygon((corners,))]

    result = measure_agreement(twice(image(0), image(50)))
    assert (result.mean_iou.value, result.overall.sigma.value) == pytest.approx((0.5, 0.5))


def test_cuboids_match_from_a_quarter_and_are_not_mixed_with_flat_shapes():
    def cube(x):
        return [Cuboid((x, 0, 0), (2, 2, 2), (0, 0, 0, 1))]

    result = measure_agreement(twice([cube(0), cube(1)], [cube(10), cube(11)]))
    assert (result.settings.iou, result.detection.value, result.mean_iou.value) == pytest.approx((0.25, 1, 1 / 3))
    mixed = twice([cube(0), cube(1)], [cube(10), [BOX]])
    with pytest.raises(KenpinError, match="3 cuboids with 1 flat"):
        measure_agreement(mixed)
    assert measure_agreement(mixed, shapes="cuboids").coverage.objects_set_aside == 1


def test_the_images_that_part_sigma_from_ks_are_named():
    annotations = simulate([Habits(0.01)] * 2, 60, 1, "centred")
    annotations.boxes[:] = annotations.boxes * 0.2 + (0, 0, 300, 300)  # all images now look much alike
    annotations.boxes[60:63] = [500, 400, 600, 470]
    overall = measure_agreement(annotations).overall
    assert sorted(overall.divergence.images) == ["0.jpg", "1.jpg", "2.jpg"]
    assert overall.divergence.sigma_without == pytest.approx(overall.ks.value, abs=0.05)
    assert overall.ks.value > overall.sigma.value + 0.2


def test_equally_careless_annotators_are_not_singled_out_on_a_few_images():
    studies = (measure_agreement(simulate([Habits(miss=0.2)] * 3, 10, 3, seed=seed)) for seed in range(10))
    assert sum("misses objects" in row.habits for study in studies for row in study.annotators) <= 2


def test_the_breakdowns_point_at_the_annotator_the_labels_and_the_image(sampled):
    annotations = simulate([CAREFUL, CAREFUL, Habits(miss=0.3)])
    apple, pear = (annotations.label_names.index(name) for name in ("apple", "pear"))
    annotations.label[(annotations.answer < 200) & (annotations.label == apple)] = pear
    for answer in (17, 217):
        annotations.boxes[annotations.answer == answer] += 50 * answer
    result = measure_agreement(annotations)
    assert [row.habits for row in result.annotators] == [[], [], ["misses objects"]]
    assert result.annotators[2].missed.value == pytest.approx(0.3, abs=0.03)
    assert max(result.pairs, key=lambda row: row.detection.value).annotators == ("a0", "a1")
    assert result.confusions[0].labels == ("apple", "pear")
    assert min(result.labels, key=lambda row: row.same_label.value).label == "apple"
    assert result.worst_images[0].image == "17.jpg"


def test_past_a_limit_whole_images_are_left_out_and_counted(monkeypatch):
    annotations = simulate([CAREFUL] * 3, 30)
    asked = measure_agreement(annotations, max_images=10)
    monkeypatch.setattr(study, "MAX_WORK", 10 * 2 * 3 * 8 + 5)
    for result in (asked, measure_agreement(annotations)):
        assert (result.coverage.measured, result.coverage.left_out, result.counts.objects) == (10, 20, 10 * 3 * 14)
        assert "20 of the images were left out at random" in result.notices[0]


def test_input_that_cannot_be_measured_is_refused_with_the_cause(monkeypatch):
    with pytest.raises(KenpinError, match="'a' answered the image '1' twice"):
        measure_agreement(answered(("1", "a", []), ("1", "a", [])))
    with pytest.raises(KenpinError, match="above 0 and at most 1"):
        measure_agreement(answered(), iou=float("nan"))
    monkeypatch.setattr(comparison, "_MAX_OVERLAPS", 1000)
    with pytest.raises(LimitError, match="'heap' overlap in more than 1,000 pairs"):
        measure_agreement(answered(("heap", "a", [BOX] * 40), ("heap", "b", [BOX] * 40)))


def test_files_are_joined_across_spellings_of_images_and_labels():
    def file(annotator, folder, labels):
        return answered(
            *((f"{folder}{i}", annotator, [(label, [i * 20, 0, i * 20 + 9, 9])]) for i, label in enumerate(labels))
        )

    sources = {
        "x": file("1", "", ["Cat", "dog"]),
        "y": file("1", "photos/", ["cat", "ｄｏｇ"]),
        "z": file(None, "z", ["cat"]),
    }
    result = measure_agreement(join_sources(sources))
    assert [row.annotator for row in result.annotators] == ["x: 1", "y: 1"]
    assert (result.classification.value, result.coverage.measured) == (1, 2)
    assert "z shares no image" in result.notices[0]
    assert "differ only in case" in result.notices[1]
