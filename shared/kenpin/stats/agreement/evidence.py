"""Every comparison that a study makes, with the sums that all its measures share."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kenpin.shapes.arrays import Floats, Ints
from kenpin.stats.agreement.baseline import Baseline, matched_by_chance
from kenpin.stats.agreement.comparison import Comparisons, compare
from kenpin.stats.agreement.panel import Panel
from kenpin.stats.agreement.ragged import sums


@dataclass(frozen=True)
class Evidence:
    """The arrays have one row for each observed pair of answers."""

    panel: Panel
    images: Ints  # those that are measured
    observed: Comparisons
    chance: Baseline
    image: Ints
    matches: Floats
    loose: Floats
    mislabelled: Floats
    mismatch: Floats  # 1 - IoU, summed over the matches

    @classmethod
    def gather(cls, panel: Panel, images: Ints, threshold: float) -> Self:
        observed = compare(panel, *panel.pairs(images), threshold=threshold, loose=True, whole=True)
        matches, label = observed.matches, panel.objects.label
        return cls(
            panel,
            images,
            observed,
            matched_by_chance(panel, observed, threshold),
            image=panel.image[observed.left],
            matches=observed.count(matches),
            loose=observed.count(observed.loose),
            mislabelled=sums(matches.comparison, (label[matches.a] != label[matches.b]).astype(float), len(observed)),
            mismatch=observed.mismatch(),
        )

    @property
    def unmatched(self) -> Floats:
        return self.observed.objects - 2 * (self.matches + self.loose)

    def per_image(self, values: Floats | Ints) -> Floats:
        return sums(self.image, values, len(self.panel.images))

    def both_ways(self) -> tuple[Ints, Ints]:
        """The first and the second answer of every ordered pair."""
        left, right = self.observed.left, self.observed.right
        return np.concatenate([left, right]), np.concatenate([right, left])

    def per_object(self) -> Ints:
        """How many other answers each object was compared with."""
        compared = np.zeros(len(self.panel.images), np.int64)
        compared[self.images] = self.panel.opinions[self.images] - 1
        return compared[self.panel.image][self.panel.objects.answer]
