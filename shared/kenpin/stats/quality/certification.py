"""From audits to the cheapest limit on doubt that can be certified: Learn-then-Test.

The risk is split over a fixed list of limits, and each limit's bound holds at all times. So all the bounds hold
together, whichever limit and target are chosen and however often one tries.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kenpin.shapes.arrays import Bools, Floats, Ints
from kenpin.stats.estimate import CONFIDENCE_LEVEL, Estimate
from kenpin.stats.intervals import proportion
from kenpin.stats.quality.bounds import more_to_prove, proves_under, upper_bound
from kenpin.stats.routing import LabelRule, Policy

DOUBT_LIMITS = np.array([0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10, math.inf])
RISK = 1 - CONFIDENCE_LEVEL

_FIRST_SHARE = 0.9
_WAITING_TOLERATED = (0, 1, 2, 4, 8, 16)


@dataclass(frozen=True, eq=False)
class Audits:
    """Jobs drawn with one probability, in order of arrival."""

    doubt: Floats
    eligible: Bools  # no other rule sends it to review
    wrong: Bools  # also true for every job without an answer
    waiting: Bools  # its answer may still come


@dataclass(frozen=True, slots=True)
class Option:
    max_doubt: float | None  # None: no limit
    accepted: Estimate  # the share of jobs that no person would see
    audits: int  # of those accepted
    wrong: int
    bound: float  # on the share of wrong images among those accepted
    certified: bool
    more_audits: int | None  # about how many more in all would certify it; None if it errs too often


def level_for(rule_sets: int) -> float:
    """The risk that each limit may run under the nth set of rules.

    New rules are a new attempt, so they get a smaller share, which is split again among the n periods that their
    audits may come from. All the shares add up to 1.
    """
    share = _FIRST_SHARE if rule_sets == 1 else (1 - _FIRST_SHARE) / (rule_sets**2 * (rule_sets - 1))
    return RISK * share / len(DOUBT_LIMITS)


def fullest_period(draw: Floats, rate: Floats) -> tuple[float, Ints]:
    """The lowest audit rate of a period that runs to the present, and the rows whose draws are under it.

    The period starts where that gives the most rows, which is decided without a look at any answer.
    """
    lowest = np.minimum.accumulate(rate[::-1])[::-1]
    starts = np.flatnonzero(np.diff(lowest, prepend=0)).tolist()
    periods = [(float(lowest[first]), first + np.flatnonzero(draw[first:] < lowest[first])) for first in starts]
    return max(periods, key=lambda period: len(period[1]), default=(0.0, np.empty(0, np.int64)))


def options(audits: Audits, target: float, level: float) -> tuple[int, list[Option]]:
    """How many audits were used, and what each limit on doubt gives.

    An audit that waits counts as wrong, unless the evidence ends before it. Bounds that hold at all times allow
    ending wherever is best.
    """
    accepted = (audits.doubt[:, None] <= DOUBT_LIMITS) & audits.eligible[:, None]
    waiting = np.flatnonzero(audits.waiting).tolist()
    ends = [waiting[count] if count < len(waiting) else len(accepted) for count in _WAITING_TOLERATED]

    def counts(end: int) -> tuple[Ints, Ints]:
        return accepted[:end][audits.wrong[:end]].sum(axis=0), accepted[:end].sum(axis=0)

    def merit(end: int) -> int:
        return int(np.flatnonzero(proves_under(target, *counts(end), level)).max(initial=-1))

    end = max(dict.fromkeys(ends), key=merit)
    wrong, seen = counts(end)
    rows = zip(DOUBT_LIMITS.tolist(), accepted.T, wrong.tolist(), seen.tolist(), strict=True)
    bounds, proven = upper_bound(wrong, seen, level).tolist(), proves_under(target, wrong, seen, level).tolist()

    def more_in_all(wrong: int, seen: int) -> int | None:
        more = more_to_prove(target, wrong, seen, level) if seen or not end else None
        return more and math.ceil(more * end / seen) if seen else more

    return end, [
        Option(
            None if math.isinf(limit) else limit,
            proportion(taken, np.ones(len(taken)), reason="no job has been drawn for audit"),
            n,
            k,
            bound,
            certified,
            0 if certified else more_in_all(k, n),
        )
        for (limit, taken, k, n), bound, certified in zip(rows, bounds, proven, strict=True)
    ]


def cheapest(choices: Sequence[Option]) -> Option | None:
    """The certified option that accepts the most. Of equals the strictest, since no audit lies between them."""
    return max((each for each in choices if each.certified), key=lambda each: each.audits, default=None)


def with_limit(policy: Policy, max_doubt: float | None) -> Policy:
    """These rules, with doubt alone in place of the other rules that go by scores."""
    own = {label: LabelRule(confidence=rule.confidence) for label, rule in policy.per_label.items() if rule.confidence}
    return policy.model_copy(
        update={"max_doubt": max_doubt, "review_below": 0.0, "review_empty": False, "per_label": own}
    )


def result_rules(policy: Policy) -> tuple[object, ...]:
    """The rules that decide what a result holds, and what it should hold."""
    own = sorted((label, rule.confidence) for label, rule in policy.per_label.items() if rule.confidence)
    return policy.confidence, own, policy.labels and sorted(policy.labels), sorted(policy.extra_labels)


def routing_rules(policy: Policy) -> tuple[object, ...]:
    """The rules that a certificate rests on."""
    own = {label: rule.review_below for label, rule in policy.per_label.items() if rule.review_below is not None}
    return *result_rules(policy), policy.review_below, own, policy.max_doubt, policy.review_empty
