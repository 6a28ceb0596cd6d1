"""How many jobs each answered audit stands for.

A drawn job stands for one over its probability. One that has no answer hands its weight to the answered jobs that
waited in the same queue and next to it, because its place in the queue is all that decided whether it was answered.
"""

import math
from dataclasses import dataclass

import numpy as np

from kenpin.shapes.arrays import Bools, Floats

_SMALLEST_CELL = 5
# A run of unanswered jobs that is less likely than this is no accident: the queue has not come that far.
_BY_CHANCE = 0.001
_STEEPEST_TILT = 30


@dataclass(frozen=True, eq=False)
class Weights:
    """One weight for each drawn job, 0 where it has no answer."""

    best: Floats
    # The weights under each extreme assumption about jobs that no answered job resembles. Intervals span them all.
    extremes: tuple[Floats, ...] = ()


def within_queue(weights: Floats, answered: Bools, position: Floats) -> Floats:
    """The same total, on the answered jobs alone, moved only within cells of jobs that lie close in `position`."""
    places = np.sort(position[answered])
    size = max(_SMALLEST_CELL, math.isqrt(len(places)))
    starts = np.arange(size, len(places) - size + 1, size)
    edges = (places[starts - 1] + places[starts]) / 2
    # Ties at an edge could leave a cell without an answer.
    cell = np.searchsorted(edges[places[starts - 1] < places[starts]], position)
    drawn, heard = np.bincount(cell, weights), np.bincount(cell, weights * answered)
    moved: Floats = weights * answered * np.divide(drawn, heard, out=np.zeros(len(drawn)), where=heard > 0)[cell]
    return moved


def by_stratum(probability: Floats, answered: Bools, strata: list[Bools], arrival: Floats) -> Floats:
    """Audits are served in random order, so within a stratum only their age makes an answer more likely."""
    weights = np.zeros(len(probability))
    for stratum in strata:
        weights[stratum] = within_queue(1 / probability[stratum], answered[stratum], arrival[stratum])
    return weights


def unreached(answered: Bools, routed: Bools, priority: Floats) -> Bools:
    """The routed jobs that come after every answered one in a queue that serves the highest priority first."""
    tail: Bools = routed & (priority < priority[routed & answered].min(initial=np.inf))
    by_chance = (1 - answered[routed].mean()) ** tail.sum() if routed.any() else 1
    return tail & (by_chance < _BY_CHANCE)


def for_model(
    probability: Floats, answered: Bools, routed: Bools, arrival: Floats, priority: Floats, traits: Floats
) -> Weights:
    """A routed job gets its first answer from the review queue, where the doubtful overtake the others.

    Jobs that the queue has not reached are more doubtful than accepted ones and less so than reviewed ones. They hand
    their weight to their neighbours on both sides, which is then tilted to match `traits`: what the model itself says
    of every drawn job, a row each. Either side alone is an extreme.
    """
    weights, tail = 1 / probability, unreached(answered, routed, priority)

    def spread(own: Floats, among: Bools) -> Floats:
        moved = np.zeros(len(own))
        moved[among] = within_queue(own[among], answered[among], priority[among])
        return moved

    accepted = by_stratum(probability, answered, [~routed], arrival)
    like_reviewed = accepted + spread(weights, routed)
    if not tail.any() or not accepted.any():
        return Weights(like_reviewed)
    like_accepted = spread(weights, routed & ~tail) + spread(accepted + weights * tail, ~routed | tail)
    best = raked((like_reviewed + like_accepted) / 2, np.column_stack([np.ones(len(routed)), traits]), weights)
    return Weights(best, (like_reviewed, like_accepted))


def raked(weights: Floats, traits: Floats, full: Floats) -> Floats:
    """The nearest weights under which the traits add up as they do under the `full` weights, or as near as may be."""
    from scipy.optimize import minimize

    traits = traits / np.maximum(np.abs(traits).max(axis=0), 1e-9)
    shares, wanted = weights / full.sum(), full @ traits / full.sum()

    def dual(tilt: Floats) -> tuple[float, Floats]:
        tilted = shares * np.exp(traits @ tilt)
        return tilted.sum() - wanted @ tilt, tilted @ traits - wanted

    limits = [(-_STEEPEST_TILT, _STEEPEST_TILT)] * traits.shape[1]
    tilt = minimize(dual, np.zeros(traits.shape[1]), jac=True, bounds=limits, tol=1e-12).x
    adjusted: Floats = weights * np.exp(traits @ tilt)
    return adjusted
