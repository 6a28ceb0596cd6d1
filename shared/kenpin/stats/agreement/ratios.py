"""Ratios of sums and their intervals, for many groups at once, with the image as the unit.

A ratio carries each image's influence on it, from which its variance follows with no resampling.
A comparison between two images is an influence of both.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kenpin.shapes.arrays import Bools, Floats, Ints
from kenpin.stats.agreement.ragged import compact, divide, sums
from kenpin.stats.estimate import CONFIDENCE_LEVEL, Estimate
from kenpin.stats.intervals import proportions

Reasons = Sequence[tuple[Bools, str]]  # the first that holds for a group makes its estimate undefined


@dataclass(frozen=True)
class Ratio:
    value: Floats  # of each group
    influence: Floats  # of each cell


class Cells:
    """Each group's images. Every set of rows is given as (group, image), and `of` then holds its cells."""

    def __init__(self, groups: int, images: int, *rows: tuple[Ints, Ints]) -> None:
        keys, cell = compact(np.concatenate([group * images + image for group, image in rows]))
        self.groups = groups
        self.group, self.image = np.divmod(keys, max(images, 1))
        self.of: list[Ints] = np.split(cell, np.cumsum([len(group) for group, _ in rows])[:-1])

    def add(self, cell: Ints, values: Floats | Ints) -> Floats:
        return sums(cell, values, len(self.group))

    def total(self, per_cell: Floats | Ints) -> Floats:
        return sums(self.group, per_cell, self.groups)

    def images(self, per_cell: Floats) -> Floats:
        """How many of each group's images have any of this."""
        return self.total(np.sign(per_cell))

    def ratio(self, numerator: Floats, denominator: Floats) -> Ratio:
        """Of sums that are given for each cell."""
        total = self.total(denominator)
        value = divide(self.total(numerator), total)
        return Ratio(value, divide(numerator - value[self.group] * denominator, total[self.group]))

    def ratio_between(self, cell: Ints, other_cell: Ints, numerator: Floats, denominator: Floats) -> Ratio:
        """Of sums that are given for each comparison between two cells."""
        ours, theirs = (self.ratio(self.add(c, numerator), self.add(c, denominator)) for c in (cell, other_cell))
        return Ratio(ours.value, ours.influence + theirs.influence)

    def margin(self, influence: Floats, images: Floats) -> Floats:
        """Half the width of Student's interval."""
        from scipy.special import stdtrit

        distinct, index = np.unique(np.maximum(images - 1, 1), return_inverse=True)
        quantile = stdtrit(distinct, (1 + CONFIDENCE_LEVEL) / 2) * np.sqrt(1 + 1 / distinct)
        margin: Floats = quantile[index] * np.sqrt(self.total(influence**2))
        return margin

    def proportions(self, successes: Floats, trials: Floats, reason: str) -> list[Estimate]:
        return proportions(successes, trials, self.group, self.groups, reason=reason)

    def limits(self, successes: Floats, trials: Floats) -> Floats:
        """The lower and the upper limits of `proportions`."""
        return np.array([e.interval or (0, 1) for e in self.proportions(successes, trials, "none")]).reshape(-1, 2).T

    def no_chance(self) -> Ratio:
        """The baseline that leaves a measure uncorrected."""
        return Ratio(np.ones(self.groups), np.zeros(len(self.group)))

    def corrected_share(self, errors: Floats, trials: Floats, chance: Ratio, reasons: Reasons) -> list[Estimate]:
        """1 - (share of errors) / (share by chance). The interval stays open when no error was seen."""
        share = self.ratio(errors, trials).value
        low, high = self.limits(errors, trials)
        doubt = np.exp(divide(self.margin(chance.influence, self.images(trials)), chance.value).clip(0, 20))
        # The two intervals are combined by recovering their variances (MOVER).
        worst = share + np.hypot(high - share, share * (doubt - 1))
        best = np.maximum(share - np.hypot(share - low, share * (1 - 1 / doubt)), low / doubt)
        value, lower, upper = (1 - divide(x, chance.value) for x in (share, worst, best))
        return estimates(value, np.maximum(lower, np.minimum(value, -1)), upper, reasons)

    def corrected_mean(
        self, distance: Floats, count: Floats, chance: Ratio, reasons: Reasons, *, blunders: bool = False
    ) -> list[Estimate]:
        """1 - (mean distance) / (mean distance by chance), with an interval made on the log of that ratio.

        `blunders` says that a rare image may have distance 1, and allows for one more of them than was seen.
        """
        mean = self.ratio(distance, count)
        influence = divide(mean.influence, mean.value[self.group]) - divide(chance.influence, chance.value[self.group])
        factor = np.exp(self.margin(influence, self.images(count)).clip(0, 20))
        # Where hardly any distance was seen its spread is unknown, except that it lies between 0 and 1.
        low, high = np.where(self.images(distance) < 5, self.limits(distance, count), mean.value)
        pull = blunders * (1 - mean.value) / (self.images(count) + 1)
        worst = np.maximum(high, mean.value + pull + np.hypot(mean.value * (factor - 1), 2 * pull)).clip(0, 1)
        best = np.minimum(low, mean.value / factor)
        value, lower, upper = (1 - divide(x, chance.value) for x in (mean.value, worst, best))
        return estimates(value, lower, upper, reasons)


def estimates(value: Floats, lower: Floats, upper: Floats, reasons: Reasons) -> list[Estimate]:
    undefined = [Estimate.undefined(reason) for _, reason in reasons]
    why = np.select([holds for holds, _ in reasons], list(range(len(reasons))), -1)
    rows = zip(why.tolist(), value.tolist(), lower.tolist(), upper.tolist(), strict=True)
    return [undefined[i] if i >= 0 else Estimate(v, (min(low, v), max(high, v))) for i, v, low, high in rows]
