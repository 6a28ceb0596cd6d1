"""The measures against their published values, against other libraries, and against a slow, literal reading."""

from functools import cache
from itertools import combinations, permutations

import krippendorff
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.stats import ks_2samp

from kenpin import formats
from kenpin.shapes.boxes import box_iou
from kenpin.stats.agreement import measure_agreement
from kenpin.stats.agreement.assignment import assign
from tests.support.annotators import Habits, answered, simulate
from tests.support.reference import reference


def match(iou, threshold=0.5):
    rows, columns = linear_sum_assignment(np.where(iou >= threshold, iou + 1000, 0), maximize=True)
    return [(row, column) for row, column in zip(rows, columns, strict=True) if iou[row, column] >= threshold]


class Literal:
    """One comparison at a time."""

    def __init__(self, annotations):
        self.answers, self.rows = annotations.answers, annotations.rows_by_answer()
        self.annotations, self.iou = annotations, cache(self.iou)
        everyone = range(len(self.answers))
        self.within = [(a, b) for a, b in combinations(everyone, 2) if self.together(a, b)]
        self.between = [(a, b) for a, b in combinations(everyone, 2) if not self.together(a, b)]
        self.observed = sum(self.sums(a, b) + self.sums(b, a) for a, b in self.within) + np.zeros(3)
        self.chance = np.zeros(3)
        for a, b in [*self.within, *((b, a) for a, b in self.within)]:
            elsewhere = [other for other in everyone if not self.together(a, other)]
            others = [o for o in elsewhere if self.answers[o].annotator == self.answers[b].annotator] or elsewhere
            self.chance += sum(self.sums(a, other) for other in others) / max(len(others), 1)

    def together(self, a, b):
        return self.answers[a].image == self.answers[b].image

    def iou(self, a, b):
        return box_iou(self.annotations.boxes[self.rows[a], None], self.annotations.boxes[self.rows[b]])

    def distances(self, a, b):
        return [1 - self.iou(a, b)[pair] for pair in match(self.iou(a, b))]

    def sums(self, a, b):
        distances = self.distances(a, b)
        return np.array([sum(self.iou(a, b).shape), len(distances), sum(distances)])

    def whole(self, a, b):
        nearest = np.concatenate([self.iou(a, b).max(axis=axis, initial=0) for axis in (0, 1)])
        return 1 - nearest.mean() if len(nearest) else 0


def test_lvis_gives_the_reference_values():
    result = measure_agreement(formats.read(reference("data/agreement/lvis200/boxes.json")))
    assert result.detection.value == pytest.approx(0.794333, abs=5e-7)
    assert result.localisation.sigma.value == pytest.approx(0.710578, abs=5e-7)
    assert result.classification.value == pytest.approx(0.979, abs=5e-4)
    assert result.presence_alpha.value == pytest.approx(-0.2, abs=0.01)
    assert (result.counts.matches, result.coverage.measured, result.coverage.empty_answers) == (1400, 200, 30)


def test_braylan_gives_the_reference_values():
    result = measure_agreement(formats.read(reference("data/agreement/braylan/boxes.json")))
    assert result.detection.value == pytest.approx(0.600272, abs=5e-7)
    assert result.localisation.sigma.value == pytest.approx(0.387868, abs=5e-7)
    assert result.overall.sigma.value == pytest.approx(0.503864, abs=5e-7)
    assert result.overall.ks.value == pytest.approx(0.803, abs=5e-4)
    assert "single label" in result.classification.reason
    assert result.chance.sample is result.chance.overall_sample is None


box = st.tuples(*[st.integers(0, 2)] * 2, *[st.integers(5, 8)] * 2).map(list)
panels = st.dictionaries(
    st.tuples(st.sampled_from("1234"), st.sampled_from("abcd")), st.lists(box, max_size=6), max_size=12
)


@settings(max_examples=60)
@given(panels)
def test_any_panel_gives_what_the_definitions_say(drawn):
    annotations = answered(*((image, annotator, boxes) for (image, annotator), boxes in drawn.items()))
    result, literal = measure_agreement(annotations), Literal(annotations)
    (objects, matches, distance), (chance_objects, chance_matches, chance_distance) = literal.observed, literal.chance
    assert (result.counts.objects, result.counts.matches) == (objects / 2, matches / 2)
    if result.detection.value is not None:
        f, f_chance = 2 * matches / objects, 2 * chance_matches / chance_objects
        assert result.detection.value == pytest.approx((f - f_chance) / (1 - f_chance))
    if result.localisation.sigma.value is not None:
        assert result.localisation.sigma.value == pytest.approx(
            1 - distance / matches / (chance_distance / chance_matches)
        )
    if result.overall.sigma.value is not None:
        within, between = ([literal.whole(*pair) for pair in pairs] for pairs in (literal.within, literal.between))
        assert result.overall.sigma.value == pytest.approx(1 - np.mean(within) / np.mean(between))


def test_ks_equals_scipys_and_alpha_equals_krippendorffs():
    annotations = simulate([Habits(0.08, miss=0.2, mislabel=0.3)] * 3, 20, 3, "centred")
    result, literal = measure_agreement(annotations), Literal(annotations)
    matched = [
        [distance for pair in pairs for distance in literal.distances(*pair)]
        for pairs in (literal.within, literal.between)
    ]
    whole = [[literal.whole(*pair) for pair in pairs] for pairs in (literal.within, literal.between)]
    labels = [
        (annotations.label[literal.rows[a][i]], annotations.label[literal.rows[b][j]])
        for a, b in literal.within
        for i, j in match(literal.iou(a, b))
    ]
    different = [(a, b) for a, b in literal.between if literal.answers[a].annotator != literal.answers[b].annotator]
    matched[1] = [distance for pair in different for distance in literal.distances(*pair)]
    assert result.localisation.ks.value == pytest.approx(ks_2samp(*matched, "greater", method="asymp").statistic)
    assert result.overall.ks.value == pytest.approx(ks_2samp(*whole, "greater", method="asymp").statistic)
    assert result.classification.value == pytest.approx(
        krippendorff.alpha(np.transpose(labels), level_of_measurement="nominal")
    )


def test_presence_alpha_equals_krippendorffs_when_not_everyone_saw_every_image():
    rng = np.random.default_rng(0)
    drew, asked = rng.random((4, 10, 5)) < 0.7, rng.random((4, 10)) < 0.8
    annotations = answered(
        *(
            (f"{i}", f"{a}", [[10 * k, 0, 10 * k + 5, 5] for k in np.flatnonzero(drew[a, i])])
            for a, i in np.argwhere(asked)
        )
    )
    table = np.where(asked[..., None], drew, np.nan).reshape(4, -1)
    expected = krippendorff.alpha(table[:, (table == 1).any(axis=0)], level_of_measurement="nominal")
    assert measure_agreement(annotations).presence_alpha.value == pytest.approx(expected)


@pytest.mark.parametrize(("nodes", "density"), [(3, 0.6), (6, 0.3), (40, 0.04), (40, 0.3)])
def test_matching_takes_the_most_matches_and_then_the_highest_iou(nodes, density):
    rng = np.random.default_rng(nodes)
    for _ in range(30):
        iou = np.where(rng.random((nodes, nodes)) < density, rng.uniform(0.01, 1, (nodes, nodes)), 0)
        left, right = np.nonzero(iou)
        kept, best = assign(left, right, iou[left, right]), match(iou, 0.01)
        assert len(set(left[kept])) == len(set(right[kept])) == kept.sum() == len(best)
        assert iou[left, right][kept].sum() == pytest.approx(sum(iou[pair] for pair in best))


def test_crowded_answers_give_what_the_definitions_say():
    annotations = simulate([Habits(0.1, miss=0.1)] * 2, 3, 300, "tiny")
    result, literal = measure_agreement(annotations), Literal(annotations)
    assert result.counts.matches == literal.observed[1] / 2
    assert result.chance.f_chance == pytest.approx(2 * literal.chance[1] / literal.chance[0])
    assert result.overall.distance == pytest.approx(np.mean([literal.whole(*pair) for pair in literal.within]))


def test_a_pairs_row_is_what_those_two_give_alone():
    habits = [Habits(miss=0.1), Habits(0.08, mislabel=0.3), Habits(miss=0.3)]
    everyone, two = (measure_agreement(simulate(some, 40, 3, "centred")) for some in (habits, habits[:2]))
    row = everyone.pairs[0]
    assert [pair.annotators for pair in everyone.pairs] == [
        p for p in permutations(["a0", "a1", "a2"], 2) if p[0] < p[1]
    ]
    for ours, alone in zip(
        (row.detection, row.classification, row.sigma),
        (two.detection, two.classification, two.localisation.sigma),
        strict=True,
    ):
        assert (ours.value, *ours.interval) == pytest.approx((alone.value, *alone.interval))
