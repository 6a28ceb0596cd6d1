"""Exact tests of a binomial error rate that stay valid however often one looks.

Each computes a likelihood ratio of the audits, averaged over alternatives. If the tested rate is true, the chance
that such a ratio ever reaches 1 / level is at most the level (Ville's inequality).
"""

from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike

from kenpin.shapes.arrays import Bools, Floats

_ODDS_RATIOS = np.array([1.5, 2, 3, 5, 10, 30])
_TYPICAL_ONSET = 200


def proves_under(rate: ArrayLike, wrong: ArrayLike, audits: ArrayLike, level: float) -> Bools:
    """Whether so many audits show the true rate to be under `rate`. The alternatives are all lower rates alike."""
    from scipy.special import betainc, betaln

    p, k, n = (np.asarray(each, np.float64) for each in (rate, wrong, audits))
    with np.errstate(divide="ignore"):
        mixed = betaln(k + 1, n - k + 1) + np.log(betainc(k + 1, n - k + 1, p)) - np.log(p)
    proven: Bools = mixed - k * np.log(p) - (n - k) * np.log1p(-p) >= -np.log(level)
    return proven


def upper_bound(wrong: ArrayLike, audits: ArrayLike, level: float) -> Floats:
    """The lowest rate that `proves_under` proves, or 1."""
    low, high = np.zeros(np.shape(wrong)), np.ones(np.shape(wrong))
    for _ in range(40):
        middle = (low + high) / 2
        proven = proves_under(middle, wrong, audits, level)
        low, high = np.where(proven, low, middle), np.where(proven, middle, high)
    return high


def more_to_prove(rate: float, wrong: int, audits: int, level: float) -> int | None:
    """How many more audits would prove `rate` if they were wrong as often as those so far. None if no number would."""
    seen = wrong / audits if audits else 0

    def enough(more: int) -> bool:
        return bool(proves_under(rate, seen * (audits + more), audits + more, level))

    most = 10**7
    return bisect_left(range(most), True, key=enough) if seen < rate and enough(most) else None


def contradicts(rate: float, wrong: Bools, level: float) -> bool:
    """Whether audits, in the order of their answers, have at any time shown a rate above `rate`.

    The alternatives are higher rates that set in at any audit, so a long good record does not hide a recent slip.
    """
    normaliser = np.log1p(rate * (_ODDS_RATIOS - 1))
    steps = wrong[:, None] * np.log(_ODDS_RATIOS) - normaliser
    ratio = np.cumsum(steps, axis=0)
    onset = np.arange(len(wrong))[:, None] + _TYPICAL_ONSET
    prior = np.log(_TYPICAL_ONSET / (onset * (onset + 1.0)))  # sums to 1
    mixed = ratio + np.logaddexp.accumulate(prior - (ratio - steps), axis=0)
    return bool((np.logaddexp.reduce(mixed, axis=1) >= np.log(len(_ODDS_RATIOS) / level)).any())
