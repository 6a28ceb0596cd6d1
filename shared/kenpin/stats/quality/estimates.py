"""The model's quality and the delivered quality, from the jobs that were drawn for audit."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from kenpin.shapes.arrays import Bools, Floats, Ints
from kenpin.stats.estimate import CONFIDENCE_LEVEL, Estimate
from kenpin.stats.intervals import proportion, proportions
from kenpin.stats.quality import weights as weighing
from kenpin.stats.quality.sample import Sample, Side

NO_AUDITS = "no audit has been answered"
ONLY_ROUTED = "only jobs that were sent to review have been answered, and they are not a fair sample"
ONLY_ACCEPTED = "none of the drawn jobs that were sent to review has been answered"
NO_EXPIRED_RESULTS = "no result that passed its deadline unreviewed has been audited"
NEEDS_SECOND_PERSON = "results that a person decided must be audited by someone else, and none has been"
NO_MODEL_RESULTS = "no result that the model decided has been audited"
NO_PEOPLE_RESULTS = "no drawn job was decided by a person"
NOTHING_FOUND = "the audited results hold no objects"
NOTHING_THERE = "the reviewers' answers hold no objects"

WANTED_MARGIN = 0.05
FEWEST_AUDITS = 72  # with none wrong, the interval for wrong images then ends at the margin

_NEGLIGIBLE = 0.005


@dataclass(frozen=True, slots=True)
class Accuracy:
    precision: Estimate
    recall: Estimate
    wrong_images: Estimate  # the share with a false or a missed object
    wrong_counts: Estimate  # the share in which some label's count is off
    count_error: Estimate  # objects too many or too few in an image, summed over its labels
    audits: int


@dataclass(frozen=True, slots=True)
class LabelAccuracy:
    precision: Estimate
    recall: Estimate
    objects: int  # in the reviewers' answers


@dataclass(frozen=True, eq=False)
class Graded:
    """Some rows of one side of a sample, the model's or the delivered, with their weights."""

    side: Side
    rows: Ints
    weights: Floats  # 0 where a job has no answer
    reason: str | None  # why they give no estimate

    @classmethod
    def model(cls, sample: Sample, among: Bools | None = None) -> Self:
        rows = np.arange(len(sample)) if among is None else np.flatnonzero(among)
        answered, routed, probability = sample.model.answered[rows], sample.routed[rows], sample.probability[rows]
        reason = _unheard(answered, probability, {ONLY_ROUTED: ~routed, ONLY_ACCEPTED: routed})
        weights = weighing.for_model(probability, answered, routed, sample.arrival[rows], sample.urgency[rows])
        return cls(sample.model, rows, weights, reason if answered.any() else NO_AUDITS)

    @classmethod
    def delivered(cls, sample: Sample, among: Bools | None = None, if_none: str = NO_AUDITS) -> Self:
        """Of the final results. A job that still waits for its review has delivered none."""
        rows = np.flatnonzero(sample.final if among is None else sample.final & among)
        answered, probability = sample.delivered.answered[rows], sample.probability[rows]
        routed, by_person = sample.routed[rows], sample.by_person[rows]
        strata = {NO_MODEL_RESULTS: ~by_person & ~routed, NO_EXPIRED_RESULTS: ~by_person & routed}
        weights = weighing.by_stratum(probability, answered, [by_person, *strata.values()], sample.arrival[rows])
        reason = _unheard(answered, probability, strata) if len(rows) else if_none
        if by_person.any() and not answered[by_person].any():
            reason = NEEDS_SECOND_PERSON
        return cls(sample.delivered, rows, weights, reason)

    def overall(self) -> Accuracy:
        audits = int(np.count_nonzero(self.weights))
        if self.reason:
            none = Estimate.undefined(self.reason)
            return Accuracy(none, none, none, none, none, audits)
        (tp, fp, fn, miscount), images = self.side.totals[:, self.rows], np.ones(len(self.rows))
        return Accuracy(
            precision=proportion(tp, tp + fp, weights=self.weights, reason=NOTHING_FOUND),
            recall=proportion(tp, tp + fn, weights=self.weights, reason=NOTHING_THERE),
            wrong_images=proportion(fp + fn > 0, images, weights=self.weights),
            wrong_counts=proportion(miscount > 0, images, weights=self.weights),
            count_error=_mean_count(miscount, self.weights),
            audits=audits,
        )

    def by_label(self) -> dict[str, LabelAccuracy]:
        scores, count = self.side.scores, len(self.side.scores.names)
        weights = np.bincount(self.rows, self.weights, scores.images).astype(np.float64)[scores.image]

        def ratio(misses: Ints, reason: str) -> list[Estimate]:
            if self.reason:
                return [Estimate.undefined(self.reason)] * count
            return proportions(scores.tp, scores.tp + misses, scores.label, count, weights=weights, reason=reason)

        objects = np.bincount(scores.label, (scores.tp + scores.fn) * (weights > 0), count)
        ratios = ratio(scores.fp, NOTHING_FOUND), ratio(scores.fn, NOTHING_THERE)
        return dict(zip(scores.names, map(LabelAccuracy, *ratios, map(int, objects)), strict=True))


def more_audits_needed(accuracy: Accuracy) -> int:
    """About how many more answers would narrow precision, recall and wrong images to the wanted margin."""
    intervals = (each.interval for each in (accuracy.precision, accuracy.recall, accuracy.wrong_images))
    margin = max(((high - low) / 2 for low, high in filter(None, intervals)), default=0)
    wanted = max(math.ceil(accuracy.audits * (margin / WANTED_MARGIN) ** 2), FEWEST_AUDITS)
    return max(wanted - accuracy.audits, 0)


def _unheard(answered: Bools, probability: Floats, strata: dict[str, Bools]) -> str | None:
    """The reason of the first stratum that has no answer and is too large to leave out: no other can speak for it."""
    weights = 1 / probability
    for reason, stratum in strata.items():
        if not answered[stratum].any() and weights[stratum].sum() > _NEGLIGIBLE * weights.sum():
            return reason
    return None


def _mean_count(counts: Ints, weights: Floats) -> Estimate:
    """A gamma interval (Fay and Feuer), whose upper limit supposes one more image as bad as a typical bad one."""
    from scipy.special import gammaincinv

    shares = weights / weights.sum()
    mean = float(shares @ counts)
    variance = float(shares**2 @ (counts - mean) ** 2)
    extra = float(shares**2 @ counts**2) / mean if mean else float(shares @ shares)

    def limit(centre: float, spread: float, tail: float) -> float:
        return float(gammaincinv(centre**2 / spread, tail)) * spread / centre if centre else 0.0

    lower = limit(mean, variance + extra**2, (1 - CONFIDENCE_LEVEL) / 2)
    upper = limit(mean + extra, variance + extra**2, (1 + CONFIDENCE_LEVEL) / 2)
    return Estimate(mean, (min(lower, mean), upper))
