"""Intervals for ratios of per-image sums, such as precision and recall, with the image as the unit.

They are Korn-Graubard intervals: Clopper-Pearson on the effective sample size. A Clopper-Pearson limit is
computed as if one more unit had gone against it, and here that unit is a whole image of typical size. So an
interval allows for photos that go wrong altogether even when none was seen. With one object an image it
is exactly Clopper-Pearson.

Every function takes one row per image, or one row per image and group (a label, say) with `group` saying
which. Rows of zeros may be left out.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from kenpin.shapes.arrays import Floats, Ints
from kenpin.stats.estimate import CONFIDENCE_LEVEL, Estimate

NO_TRIALS = "there is nothing to divide by"


def proportion(
    successes: ArrayLike,
    trials: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    level: float = CONFIDENCE_LEVEL,
    reason: str = NO_TRIALS,
) -> Estimate:
    """sum(successes) / sum(trials). `weights` are inverse sampling probabilities; `reason` explains no trials."""
    return proportions(successes, trials, weights=weights, level=level, reason=reason)[0]


def proportions(
    successes: ArrayLike,
    trials: ArrayLike,
    group: Ints | None = None,
    groups: int = 1,
    *,
    weights: ArrayLike | None = None,
    level: float = CONFIDENCE_LEVEL,
    reason: str = NO_TRIALS,
) -> list[Estimate]:
    """`proportion` for each of the groups numbered 0 to `groups` - 1."""
    sums = _Sums.of(successes, trials, group, groups, weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        return _estimates(sums.y / sums.n, *sums.limits(level), reason)


def differences(
    first: tuple[ArrayLike, ArrayLike],
    second: tuple[ArrayLike, ArrayLike],
    group: Ints | None = None,
    groups: int = 1,
    *,
    level: float = CONFIDENCE_LEVEL,
    reason: str = NO_TRIALS,
) -> list[Estimate]:
    """The first proportion minus the second, for each group. Each is (successes, trials) on the same rows.

    Each limit supposes one more image, of mean size, on which one side is all wrong and the other all right,
    and corrects for skew, so two models that never disagreed on a small set are not declared equal.
    """
    from scipy.special import stdtrit

    (y1, n1), (y2, n2) = ((np.asarray(y, np.float64), np.asarray(n, np.float64)) for y, n in (first, second))
    index = np.zeros(len(y1), np.int64) if group is None else group
    one, two = _Sums.of(y1, n1, index, groups), _Sums.of(y2, n2, index, groups)
    quantile = stdtrit(np.bincount(index[n1 + n2 > 0], minlength=groups), (1 + level) / 2)

    def limit(sign: int) -> Floats:
        ratio1, rows1, extra1 = one.influence(y1, n1, index, extra_right=sign > 0)
        ratio2, rows2, extra2 = two.influence(y2, n2, index, extra_right=sign < 0)
        rows, extra = sign * (rows1 - rows2), sign * (extra1 - extra2)
        spread = np.sqrt(np.bincount(index, rows * rows, groups) + extra**2)
        skew = np.nan_to_num(2 * (np.bincount(index, rows * rows * rows, groups) + extra**3) / spread**3)
        # The Wilson-Hilferty quantile of a gamma distribution with this skew.
        step = quantile / 6 - skew / 36
        reach = 2 * step * (3 + 3 * skew * step + (skew * step) ** 2)
        bound: Floats = np.clip(ratio1 - ratio2 + sign * reach * spread, -1, 1)
        return bound

    with np.errstate(divide="ignore", invalid="ignore"):
        return _estimates(one.y / one.n - two.y / two.n, limit(-1), limit(+1), reason)


def growth_to_decide(successes: ArrayLike, trials: ArrayLike, target: float) -> float | None:
    """How many times larger a set like this one must be for its interval to exclude `target`, if under 10,000."""
    factors = np.geomspace(1, 10_000, 400)
    sums = _Sums.of(successes, trials, None, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        lower, upper = _Sums(**{name: value * factors for name, value in vars(sums).items()}).limits(CONFIDENCE_LEVEL)
    decided = factors[(lower >= target) | (upper < target)]
    return float(decided[0]) if len(decided) and sums.n[0] else None


@dataclass(frozen=True)
class _Sums:
    """For each group, sums over images of the weighted successes y, the weighted trials n and their products."""

    y: Floats
    n: Floats
    yy: Floats
    yn: Floats
    nn: Floats
    wn: Floats

    @classmethod
    def of(
        cls, successes: ArrayLike, trials: ArrayLike, group: Ints | None, groups: int, weights: ArrayLike | None = None
    ) -> Self:
        w = np.asarray(1 if weights is None else weights, np.float64)
        y, n = w * np.asarray(successes), w * np.asarray(trials)
        index = np.zeros(len(y), np.int64) if group is None else group
        terms = (y, n, y * y, y * n, n * n, w * n)
        return cls(*(np.bincount(index, term, groups).astype(np.float64) for term in terms))

    @property
    def typical(self) -> Floats:
        """The size of the image that a trial drawn at random belongs to."""
        return self.nn / self.n

    def limits(self, level: float) -> tuple[Floats, Floats]:
        from scipy.special import betaincinv

        def limit(extra_right: bool, tail: float) -> Floats:
            total = self.n + self.typical
            p = (self.y + extra_right * self.typical) / total
            residuals = self.yy - 2 * p * self.yn + p * p * self.nn + (self.typical * (extra_right - p)) ** 2
            # Images are never credited with more information than independent objects would hold.
            independent = self.n**2 / self.wn + 1
            effective = np.minimum(p * (1 - p) * total**2 / residuals, independent)
            return np.asarray(betaincinv(effective * p, effective * (1 - p), tail), np.float64)

        lower, upper = limit(False, (1 - level) / 2), limit(True, (1 + level) / 2)
        return np.where(self.y > 0, lower, 0), np.where(self.y < self.n, upper, 1)

    def influence(self, y: Floats, n: Floats, group: Ints, *, extra_right: bool) -> tuple[Floats, Floats, Floats]:
        """The ratio with one more image of mean size, and how far each row and that image pull it."""
        size = self.n / np.bincount(group, n > 0, len(self.n))
        total = self.n + size
        ratio = (self.y + extra_right * size) / total
        return ratio, (y - ratio[group] * n) / total[group], size * (extra_right - ratio) / total


def _estimates(values: Floats, lower: Floats, upper: Floats, reason: str) -> list[Estimate]:
    rows = zip(np.isnan(values).tolist(), values.tolist(), lower.tolist(), upper.tolist(), strict=True)
    return [
        Estimate.undefined(reason) if undefined else Estimate(value, (min(low, value), max(high, value)))
        for undefined, value, low, high in rows
    ]
