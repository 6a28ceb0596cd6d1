"""Detection, classification and localisation, for all pairs of answers or for groups of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kenpin.shapes.arrays import Bools, Floats, Ints
from kenpin.stats.agreement.clusters import cluster
from kenpin.stats.agreement.evidence import Evidence
from kenpin.stats.agreement.ragged import compact, divide, sums
from kenpin.stats.agreement.ratios import Cells, Ratio, Reasons
from kenpin.stats.estimate import Estimate

MAX_F_CHANCE = 0.95
MIN_CHANCE_MATCHES = 30
TOO_FEW_IMAGES = "fewer than two images have two answers"
NO_OBJECTS = "nobody drew an object"
NO_MATCHES = "no objects match"
ALL_ALIKE = f"answers to different images match too (F by chance is above {MAX_F_CHANCE}), so agreement shows nothing"


class Measures:
    """Each observed pair of answers belongs to one group in each of the `memberships`."""

    def __init__(self, evidence: Evidence, groups: int, *memberships: Ints) -> None:
        self._evidence, self._memberships = evidence, memberships
        panel, chance = evidence.panel, evidence.chance
        pair = chance.question % max(len(evidence.observed), 1)
        group = np.concatenate(memberships)
        chance_group = np.concatenate([own[pair] for own in memberships])
        self.cells = Cells(
            groups,
            len(panel.images),
            (group, self._repeated(evidence.image)),
            (chance_group, self._repeated(panel.image[chance.comparisons.left])),
            (chance_group, self._repeated(panel.image[chance.comparisons.right])),
        )
        self.images = self.cells.images(self.add(np.ones(len(evidence.image))))
        self.objects, self.matches = self.add(evidence.observed.objects), self.add(evidence.matches)
        matched = chance.comparisons.count(chance.comparisons.matches)
        self._chance_matches = sums(chance_group, self._repeated(matched), groups)
        self.chance_misses = self._by_chance(chance.comparisons.objects - 2 * matched, chance.comparisons.objects)
        self.chance_distance = self._by_chance(chance.comparisons.mismatch(), matched)
        self._no_data: Reasons = [(self.images < 2, TOO_FEW_IMAGES), (self.cells.total(self.objects) == 0, NO_OBJECTS)]
        self._no_matches: Reasons = [*self._no_data, (self.cells.total(self.matches) == 0, NO_MATCHES)]

    def add(self, per_pair: Floats | Ints) -> Floats:
        """Sums for each cell."""
        return self.cells.add(self.cells.of[0], self._repeated(per_pair))

    def detection(self) -> list[Estimate]:
        reasons = [*self._no_data, (1 - self.chance_misses.value > MAX_F_CHANCE, ALL_ALIKE)]
        return self.cells.corrected_share(self.objects - 2 * self.matches, self.objects, self.chance_misses, reasons)

    def classification(self) -> list[Estimate]:
        """Krippendorff's nominal α, where each match is a unit with two values."""
        evidence, cells = self._evidence, self.cells
        matches, objects = evidence.observed.matches, evidence.panel.objects
        labels = len(objects.label_names)
        of_pair = np.split(cells.of[0], len(self._memberships))
        cell = np.concatenate([own[matches.comparison] for own in of_pair] * 2)
        label = np.concatenate([self._repeated(objects.label[side]) for side in (matches.a, matches.b)])
        keys, kind = compact(cells.group[cell] * labels + label)
        values = 2 * cells.total(self.matches)
        share = np.bincount(kind) / values[keys // max(labels, 1)]
        # The chance that two values differ is the mean of 1 - share, and each value enters it twice.
        differ = cells.ratio(cells.add(cell, 1 - share[kind]), 2 * self.matches)
        expected = Ratio(differ.value * divide(values, values - 1), 2 * differ.influence)
        reasons = [*self._no_matches, (expected.value == 0, "the matched objects have a single label")]
        return cells.corrected_share(self.add(evidence.mislabelled), self.matches, expected, reasons)

    def localisation_reasons(self) -> Reasons:
        too_few = f"under {MIN_CHANCE_MATCHES} objects match by chance: see the overall σ and the raw mean IoU"
        return [
            *self._no_matches,
            (self._chance_matches < MIN_CHANCE_MATCHES, too_few),
            (self.chance_distance.value < 1e-9, "objects that match by chance are identical"),
        ]

    def sigma(self) -> list[Estimate]:
        distance = self.add(self._evidence.mismatch)
        return self.cells.corrected_mean(distance, self.matches, self.chance_distance, self.localisation_reasons())

    def _by_chance(self, numerator: Floats, denominator: Floats | Ints) -> Ratio:
        weight = self._evidence.chance.weight
        _, own, other = self.cells.of
        weighted = (self._repeated(weight * values) for values in (numerator, denominator))
        return self.cells.ratio_between(own, other, *weighted)

    def _repeated(self, values: Floats | Ints) -> NDArray[Any]:
        return values if len(self._memberships) == 1 else np.tile(values, len(self._memberships))


def mean_iou(cells: Cells, mismatch: Floats, matches: Floats) -> list[Estimate]:
    return cells.corrected_mean(mismatch, matches, cells.no_chance(), [(cells.total(matches) == 0, NO_MATCHES)])


def presence_alpha(evidence: Evidence) -> Estimate:
    """Nominal α on whether each of an image's annotators drew each thing that anyone drew."""
    panel = evidence.panel
    measured: Bools = evidence.per_object() > 0
    unit = compact(cluster(panel.objects.answer, evidence.observed.matches)[measured])[1]
    present = np.bincount(unit)
    image = np.zeros_like(present)
    image[unit] = panel.image[panel.objects.answer[measured]]
    asked = panel.opinions[image]
    cells = Cells(1, len(panel.images), (np.zeros_like(image), image))
    values, differing = (cells.add(cells.of[0], x) for x in (asked, 2 * present * (asked - present) / (asked - 1)))
    share = cells.ratio(cells.add(cells.of[0], present), values)
    expected = 2 * share.value * (1 - share.value) * divide(cells.total(values), cells.total(values) - 1)
    reasons = [
        (np.array([len(evidence.images) < 2]), TOO_FEW_IMAGES),
        (share.value == 0, NO_OBJECTS),
        (share.value == 1, "everyone found every object, so presence never varies"),
    ]
    [alpha] = cells.corrected_mean(differing, values, Ratio(expected, (2 - 4 * share.value) * share.influence), reasons)
    return Estimate(alpha.value, (max(alpha.interval[0], -1), alpha.interval[1])) if alpha.interval else alpha
