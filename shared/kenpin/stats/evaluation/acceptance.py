"""The acceptance test: a minimum is met only when the whole interval lies at or above it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from kenpin.stats.estimate import Estimate
from kenpin.stats.evaluation.matching import Matching
from kenpin.stats.evaluation.scores import ENOUGH_IMAGES, fraction, overall_row
from kenpin.stats.intervals import growth_to_decide


class Verdict(StrEnum):
    """From worst to best."""

    failed = "failed"
    inconclusive = "inconclusive"
    passed = "passed"


@dataclass(frozen=True)
class Criterion:
    measure: str
    minimum: float
    estimate: Estimate
    verdict: Verdict
    images_needed: int | None  # if inconclusive: about how many in all would decide it, were they like these


@dataclass(frozen=True)
class Acceptance:
    verdict: Verdict
    criteria: list[Criterion]


def judge(matching: Matching, confidence: float, minimums: Mapping[str, float]) -> Acceptance | None:
    """`minimums` are for the overall "precision" and "recall". The worst criterion decides; with none, no test."""
    if not minimums:
        return None
    counts = matching.by_image(matching.tally(matching.at(confidence)))
    overall = overall_row(counts)
    criteria = []
    for measure, minimum in minimums.items():
        estimate: Estimate = getattr(overall, measure)
        verdict, needed = Verdict.inconclusive, None
        if estimate.interval and estimate.interval[0] >= minimum:
            verdict = Verdict.passed
        elif estimate.interval and estimate.interval[1] < minimum:
            verdict = Verdict.failed
        elif growth := growth_to_decide(*fraction(measure, *counts), minimum):
            needed = max(math.ceil(growth * matching.images), ENOUGH_IMAGES)
        criteria.append(Criterion(measure, minimum, estimate, verdict, needed))
    return Acceptance(min((each.verdict for each in criteria), key=list(Verdict).index), criteria)
