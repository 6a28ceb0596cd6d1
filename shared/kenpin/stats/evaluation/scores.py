"""The table, the confusion matrix and the errors by kind, all from one matching at one threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kenpin.shapes.arrays import Ints
from kenpin.stats.estimate import Estimate
from kenpin.stats.evaluation.matching import Kind, Matching, Outcome
from kenpin.stats.intervals import proportions

MEASURES = ("precision", "recall", "f1")
REASONS = {
    "precision": "nothing was detected",
    "recall": "the truth has no such objects",
    "f1": "there are neither objects nor detections",
}
ERROR_KINDS = (Kind.wrong_label, Kind.loose_box, Kind.duplicate, Kind.background, Kind.miss)
# With fewer, even a faultless result leaves a true rate under 90% possible.
ENOUGH_IMAGES = 30


@dataclass(frozen=True)
class Row:
    tp: int
    fp: int
    fn: int
    precision: Estimate
    recall: Estimate
    f1: Estimate
    images: int  # that hold an object or a detection

    @property
    def too_few(self) -> bool:
        return self.images < ENOUGH_IMAGES

    def as_json(self) -> dict[str, Any]:
        estimates: dict[str, Estimate] = {name: getattr(self, name) for name in MEASURES}
        return {
            **vars(self),
            **{name: estimate.value for name, estimate in estimates.items()},
            "intervals": {name: estimate.interval for name, estimate in estimates.items()},
            "undefined": {name: estimate.reason for name, estimate in estimates.items() if estimate.reason},
            "too_few": self.too_few,
        }


@dataclass(frozen=True)
class Scores:
    confidence: float
    overall: Row
    classes: dict[str, Row]
    errors: dict[str, int]  # by the name of the kind
    ignored: int  # detections inside crowd regions and difficult objects
    confusion: dict[tuple[str | None, str | None], int]  # by (true label, detected label); None is "nothing"

    def as_json(self) -> dict[str, Any]:
        return {
            "confidence": self.confidence,
            "overall": self.overall.as_json(),
            "classes": {label: row.as_json() for label, row in self.classes.items()},
            "errors": self.errors,
            "ignored": self.ignored,
            "confusion": [{"truth": a, "detected": b, "count": count} for (a, b), count in self.confusion.items()],
        }


def score(matching: Matching, confidence: float) -> Scores:
    outcome = matching.at(confidence)
    counts = matching.tally(outcome)
    by_label = _rows(counts, matching.cell_label, len(matching.labels))
    kinds = np.bincount(outcome.detection_kind, minlength=len(Kind))
    kinds[Kind.miss] = np.count_nonzero(outcome.truth_kind == Kind.miss)
    return Scores(
        confidence,
        overall_row(matching.by_image(counts)),
        {label: row for label, row in zip(matching.labels, by_label, strict=True) if row.images},
        {kind.name: int(kinds[kind]) for kind in ERROR_KINDS},
        int(kinds[Kind.ignored]),
        _confusion(matching, outcome),
    )


def overall_row(by_image: tuple[Ints, Ints, Ints]) -> Row:
    return _rows(by_image, np.zeros(len(by_image[0]), np.int64), 1)[0]


def fraction(measure: str, tp: Ints, fp: Ints, fn: Ints) -> tuple[Ints, Ints]:
    """A measure's numerators and denominators."""
    if measure == "f1":
        return 2 * tp, 2 * tp + fp + fn
    return tp, tp + (fp if measure == "precision" else fn)


def _rows(counts: tuple[Ints, Ints, Ints], group: Ints, groups: int) -> list[Row]:
    used = np.flatnonzero(counts[0] + counts[1] + counts[2])
    tp, fp, fn, group = (each[used] for each in (*counts, group))
    tps, fps, fns, images = (np.bincount(group, each, groups).astype(int).tolist() for each in (tp, fp, fn, None))
    with_objects = np.flatnonzero(tp + fn)
    hits, misses = tp[with_objects], fn[with_objects]
    precision = proportions(tp, tp + fp, group, groups, reason=REASONS["precision"])
    recall = proportions(hits, hits + misses, group[with_objects], groups, reason=REASONS["recall"])
    f1 = map(_f1, proportions(tp, tp + fp + fn, group, groups, reason=REASONS["f1"]))
    return [Row(*row) for row in zip(tps, fps, fns, precision, recall, f1, images, strict=True)]


def _f1(share: Estimate) -> Estimate:
    """F1 is no proportion, but it rises with one, TP / (TP + FP + FN), whose limits carry over."""
    if share.value is None or share.interval is None:
        return share
    value, low, high = (2 * each / (1 + each) for each in (share.value, *share.interval))
    return Estimate(value, (low, high))


def _confusion(matching: Matching, outcome: Outcome) -> dict[tuple[str | None, str | None], int]:
    nothing = len(matching.labels)
    true = matching.cell_label[matching.truth_cell]
    paired = outcome.truth_kind <= Kind.wrong_label
    detected = np.full(len(true), nothing)
    detected[paired] = matching.cell_label[matching.detection_cell[outcome.partner[paired]]]
    keys, counts = np.unique((true * (nothing + 1) + detected)[~matching.truth_ignored], return_counts=True)
    alone = outcome.rows[(outcome.detection_kind > Kind.wrong_label) & (outcome.detection_kind != Kind.ignored)]
    false = np.bincount(matching.cell_label[matching.detection_cell[alone]], minlength=nothing).tolist()
    names = (*matching.labels, None)
    return {
        (names[key // len(names)], names[key % len(names)]): count
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True)
    } | {(None, label): count for label, count in zip(matching.labels, false, strict=True) if count}
