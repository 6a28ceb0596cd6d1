"""How precision and recall move with the confidence threshold, and which threshold meets a wish."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kenpin.shapes.arrays import Floats, Ints
from kenpin.stats.evaluation.matcher import FALSE
from kenpin.stats.evaluation.matching import Matching
from kenpin.stats.evaluation.scores import MEASURES, Row, fraction, overall_row


@dataclass(frozen=True)
class Point:
    confidence: float
    tp: int
    fp: int
    fn: int
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True)
class Choice:
    """`wanted` is None for the best that the measure reaches. With no threshold that will do, the rest is None."""

    measure: str
    wanted: float | None
    confidence: float | None
    overall: Row | None


def sweep(matching: Matching) -> list[Point]:
    """The overall figures at every hundredth."""
    thresholds = np.arange(101) / 100
    counts = _counts(matching, thresholds)
    ratios = ([None if np.isnan(each) else each for each in _ratio(name, counts).tolist()] for name in MEASURES)
    return [Point(*row) for row in zip(thresholds.tolist(), *(c.tolist() for c in counts), *ratios, strict=True)]


def choose(matching: Matching, wanted: Mapping[str, float]) -> list[Choice]:
    """The threshold with the best F1, then for a wanted precision or recall the one that does best on the other."""
    # Between the scores of two hits, a lower threshold only adds false detections.
    thresholds = np.unique(matching.scores[matching.truth_row >= 0])
    counts = _counts(matching, thresholds)
    choices = []
    for measure, target in [("f1", None), *wanted.items()]:
        merit = _ratio({"precision": "recall", "recall": "precision"}.get(measure, measure), counts)
        enough = np.flatnonzero(_ratio(measure, counts) >= (target or 0))
        if len(enough):
            confidence = _shortest(matching.scores, float(thresholds[enough[np.argmax(merit[enough])]]))
            overall = overall_row(matching.by_image(matching.tally(matching.at(confidence))))
            choices.append(Choice(measure, target, confidence, overall))
        else:
            choices.append(Choice(measure, target, None, None))
    return choices


def _shortest(scores: Floats, threshold: float) -> float:
    """The number with the fewest digits that keeps the same detections, so that it can be typed as it is printed."""
    below = scores[scores < threshold].max(initial=-1)
    floors = (float(np.floor(threshold * 10**digits) / 10**digits) for digits in range(2, 12))
    return next((each for each in floors if below < each <= threshold), threshold)


def _counts(matching: Matching, thresholds: Floats) -> tuple[Ints, Ints, Ints]:
    right, false = (np.sort(matching.scores[rows]) for rows in (matching.truth_row >= 0, matching.truth_row == FALSE))
    tp, fp = (len(scores) - np.searchsorted(scores, thresholds) for scores in (right, false))
    return tp, fp, np.count_nonzero(~matching.truth_ignored) - tp


def _ratio(measure: str, counts: tuple[Ints, Ints, Ints]) -> Floats:
    above, below = fraction(measure, *counts)
    ratio: Floats = np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)
    return ratio
