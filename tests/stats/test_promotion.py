import numpy as np
import pytest

from kenpin.errors import ConflictError
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.stats.evaluation.study import Settings, evaluate
from kenpin.stats.promotion import fit_policy, judge
from kenpin.stats.routing import LabelRule, Policy

FRUIT = ["orange", "apple", "person"]
STRICT = LabelRule(confidence=0.6)


def objects(found):
    """`found[image, label]` says whether the image's one object of that label is there."""
    image, label = np.nonzero(found)
    answers, names = [Answer(f"{n}.jpg") for n in range(len(found))], [f"l{n}" for n in range(found.shape[1])]
    boxes = label[:, None] * [20, 0, 20, 0] + [0, 0, 10, 10]
    return Annotations.from_columns(answers, image, [names[n] for n in label], boxes, label_names=names)


def verdict(candidate, live, knows=None):
    truth = objects(np.ones_like(live))
    return judge(evaluate(truth, objects(candidate), Settings(), objects(live)), knows or truth.label_names)


def finds(*recalls, images=100, seed=0):
    return np.random.default_rng(seed).random((images, len(recalls))) < recalls


def test_a_clear_gain_is_better():
    assert verdict(finds(0.95, 0.95), finds(0.6, 0.6, seed=1)).kind == "better"


def test_a_loss_on_one_label_is_a_regression_even_within_an_overall_gain():
    found = verdict(finds(1, 1, 1, 0.5), finds(0.5, 0.5, 0.5, 0.95, seed=1))
    assert found.refuses
    assert {(each.label, each.measure) for each in found.regressions} == {("l3", "recall"), ("l3", "f1")}


def test_an_equally_good_model_is_rarely_refused_however_many_labels_there_are():
    equal = [0.8] * 20
    assert sum(verdict(finds(*equal, seed=n), finds(*equal, seed=n + 100)).refuses for n in range(60)) <= 6


def test_a_large_loss_that_the_test_set_cannot_prove_is_not_let_through():
    live = np.ones((40, 1), bool)
    assert verdict(np.arange(40)[:, None] >= 3, live).kind == "undecided"
    assert verdict(np.arange(40)[:, None] >= 1, live).kind == "no_difference"


def test_a_tiny_test_set_lets_no_worse_looking_model_through():
    live = np.ones((3, 1), bool)
    assert verdict(np.array([[True], [False], [False]]), live).kind == "undecided"
    assert verdict(live, live).kind == "no_difference"


def test_a_label_that_the_candidate_lacks_is_lost_however_rare_it_is():
    found = verdict(np.arange(2) < np.ones((100, 1)), np.arange(2) < np.r_[2, np.ones(99)][:, None], knows=["l0"])
    assert (found.kind, found.lost, found.regressions) == ("regression", ["l1"], [])


def test_the_policy_follows_the_labels_of_the_new_model():
    written = Policy(labels=["orange", "apple"], extra_labels=["lemon", "lime"], per_label=dict.fromkeys(FRUIT, STRICT))
    fitted = fit_policy(written, FRUIT, ["Orange", "lemon", "person", "pear"], same_family=True)
    assert fitted.labels == ["Orange", "lemon", "pear"]
    assert fitted.extra_labels == ["lime", "apple"]
    assert fitted.per_label == {"Orange": STRICT, "person": STRICT}


def test_thresholds_are_kept_only_within_a_family():
    written = Policy(confidence=0.3, review_below=0.7, per_label={"orange": STRICT}, audit_rate=0.5)
    assert fit_policy(written, FRUIT, FRUIT, same_family=True) == written
    assert fit_policy(written, FRUIT, FRUIT, same_family=False) == Policy(audit_rate=0.5)


def test_a_model_that_could_report_nothing_is_refused():
    with pytest.raises(ConflictError, match="leave out all that this model knows: person"):
        fit_policy(Policy(labels=["orange"]), FRUIT, ["person"], same_family=True)
