"""Two models on the same images: the candidate's figures minus the baseline's, paired image by image."""

from dataclasses import dataclass

import numpy as np

from kenpin.shapes.arrays import Ints
from kenpin.stats.estimate import CONFIDENCE_LEVEL, Estimate
from kenpin.stats.evaluation.matching import Matching
from kenpin.stats.evaluation.scores import MEASURES, REASONS, fraction
from kenpin.stats.intervals import differences

Differences = dict[str, Estimate]  # by measure
_Counts = tuple[Ints, Ints, Ints]


@dataclass(frozen=True)
class Comparison:
    overall: Differences
    classes: dict[str, Differences]
    # For each measure, these hold for all labels at once with 95% confidence (Bonferroni).
    corrected: dict[str, Differences]


def compare(candidate: Matching, confidence: float, baseline: Matching, baseline_confidence: float) -> Comparison:
    """Both matchings are of sets that were aligned together."""
    if (candidate.images, candidate.labels) != (baseline.images, baseline.labels):
        raise ValueError("expected two matchings on the same images and labels")
    labels = candidate.labels
    one, two = candidate.tally(candidate.at(confidence)), baseline.tally(baseline.at(baseline_confidence))
    whole = np.zeros(candidate.images, np.int64)
    (overall,) = _differences(candidate.by_image(one), baseline.by_image(two), whole, 1, corrected=False)

    keys = [each.cell_image * len(labels) + each.cell_label for each in (candidate, baseline)]
    cells = np.union1d(*keys)
    one, two = (
        _spread(counts, np.searchsorted(cells, key), len(cells)) for counts, key in zip((one, two), keys, strict=True)
    )
    label = cells % max(len(labels), 1)
    used = np.unique(label[np.sum([*one, *two], axis=0) > 0]).tolist()
    plain, corrected = (_differences(one, two, label, len(labels), corrected=each) for each in (False, True))
    return Comparison(overall, {labels[i]: plain[i] for i in used}, {labels[i]: corrected[i] for i in used})


def _spread(counts: _Counts, places: Ints, size: int) -> _Counts:
    tp, fp, fn = (np.bincount(places, each, size).astype(np.int64) for each in counts)
    return tp, fp, fn


def _differences(one: _Counts, two: _Counts, group: Ints, groups: int, *, corrected: bool) -> list[Differences]:
    columns = []
    for measure in MEASURES:
        first, second = fraction(measure, *one), fraction(measure, *two)
        defined = np.count_nonzero(np.bincount(group, first[1], groups) * np.bincount(group, second[1], groups))
        level = 1 - (1 - CONFIDENCE_LEVEL) / (max(int(defined), 1) if corrected else 1)
        reason = f"for at least one of the models, {REASONS[measure]}"
        columns.append(differences(first, second, group, groups, level=level, reason=reason))
    return [dict(zip(MEASURES, row, strict=True)) for row in zip(*columns, strict=True)]
