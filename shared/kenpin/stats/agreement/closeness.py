"""σ and KS: distances within images against distances between images."""

from dataclasses import dataclass

import numpy as np

from kenpin.shapes.arrays import Floats, Ints
from kenpin.stats.agreement.baseline import Baseline
from kenpin.stats.agreement.evidence import Evidence
from kenpin.stats.agreement.measures import NO_OBJECTS, TOO_FEW_IMAGES
from kenpin.stats.agreement.ratios import Cells, Ratio, Reasons, estimates
from kenpin.stats.agreement.results import Closeness, Divergence
from kenpin.stats.estimate import Estimate

DIVERGENCE = 0.2  # σ and KS disagree when they are further apart than this
# KS is a maximum, so it errs upwards. Its lower limit uses Kolmogorov's 97.5% point, 2 x 1.358, in place of 1.96.
_KOLMOGOROV = 2 * 1.358 / 1.96
_TIE = 1e-12


@dataclass(frozen=True)
class _Distances:
    observed: Floats
    image: Ints
    chance: Floats
    weight: Floats
    left: Ints  # the two images of each chance distance
    right: Ints


def localisation(evidence: Evidence, reasons: Reasons) -> Closeness:
    """Over matched objects."""
    matches, chance, image = evidence.observed.matches, evidence.chance.comparisons, evidence.panel.image
    source = chance.matches.comparison
    distances = _Distances(
        observed=1 - matches.iou,
        image=evidence.image[matches.comparison],
        chance=1 - chance.matches.iou,
        weight=evidence.chance.weight[source],
        left=image[chance.left[source]],
        right=image[chance.right[source]],
    )
    return _closeness(distances, evidence.panel.images, reasons)


def overall(evidence: Evidence, between: Baseline) -> Closeness:
    """Over whole answers."""
    chance, image = between.comparisons, evidence.panel.image
    distances = _Distances(
        evidence.observed.distance,
        evidence.image,
        chance.distance,
        between.weight,
        image[chance.left],
        image[chance.right],
    )
    reasons = {
        TOO_FEW_IMAGES: len(evidence.images) < 2,
        NO_OBJECTS: not evidence.observed.objects.any(),
        "all answers are the same, whatever the image": chance.distance.max(initial=0) < 1e-9,
    }
    return _closeness(
        distances, evidence.panel.images, [(np.array([holds]), why) for why, holds in reasons.items()], blunders=True
    )


def _closeness(distances: _Distances, names: list[str], reasons: Reasons, *, blunders: bool = False) -> Closeness:
    every = np.arange(len(names))
    cells = Cells(1, len(names), (np.zeros_like(every), every))  # so a cell's number is its image's
    count = np.bincount(distances.image, minlength=len(names)).astype(float)
    total = cells.add(distances.image, distances.observed)
    chance = cells.ratio_between(distances.left, distances.right, distances.weight * distances.chance, distances.weight)
    [sigma] = cells.corrected_mean(total, count, chance, reasons, blunders=blunders)
    mean = cells.ratio(total, count)
    means = float(mean.value[0]) if count.any() else None, float(chance.value[0]) if len(distances.chance) else None
    if sigma.value is None:
        return Closeness(sigma, sigma, *means)

    ks, near = _ks(distances, cells, count)
    if ks.value is None or abs(ks.value - sigma.value) <= DIVERGENCE:
        return Closeness(sigma, ks, *means)
    # Whichever is lower is held down by the images with outlying influence on it.
    harm = mean.influence if sigma.value < ks.value else -near.influence
    outliers = np.count_nonzero(harm > 2 * np.sqrt(np.mean(harm[count > 0] ** 2)))
    worst = np.argsort(-harm, kind="stable")[: max(outliers, 3)]
    worst = worst[harm[worst] > _TIE]
    rest = count.sum() - count[worst].sum()
    without = float(1 - (total.sum() - total[worst].sum()) / rest / chance.value[0]) if rest else None
    return Closeness(sigma, ks, *means, Divergence([names[i] for i in worst], without) if len(worst) else None)


def _ks(distances: _Distances, cells: Cells, count: Floats) -> tuple[Estimate, Ratio]:
    """The largest lead of the observed distribution function over that of chance, and the former where it occurs."""
    cuts = np.sort(distances.observed) + _TIE
    order = np.argsort(distances.chance)
    by_chance = (
        np.r_[0, np.cumsum(distances.weight[order])][np.searchsorted(distances.chance[order], cuts)]
        / distances.weight.sum()
    )
    cut = cuts[np.argmax(np.arange(1, len(cuts) + 1) / len(cuts) - by_chance)]

    near = cells.add(distances.image, (distances.observed < cut).astype(float))
    observed = cells.ratio(near, count)
    weight = distances.weight
    chance = cells.ratio_between(distances.left, distances.right, weight * (distances.chance < cut), weight)
    low, high = cells.limits(near, count)
    margin = cells.margin(chance.influence, cells.images(count))
    value = np.maximum(observed.value - chance.value, 0)  # the two functions start level: this only undoes rounding
    lower = value - _KOLMOGOROV * np.hypot(observed.value - low, margin)
    upper = value + np.hypot(high - observed.value, margin)
    return estimates(value, lower.clip(0), upper.clip(0, 1), [(count.sum(keepdims=True) == 0, NO_OBJECTS)])[0], observed
