"""How many jobs each answered audit stands for.

A drawn job stands for one over its probability. One that has no answer hands its weight to the answered jobs that
waited in the same queue and next to it, because its place in the queue is all that decided whether it was answered.
"""

import math

import numpy as np

from kenpin.shapes.arrays import Bools, Floats

_SMALLEST_CELL = 5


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


def for_model(probability: Floats, answered: Bools, routed: Bools, arrival: Floats, urgency: Floats) -> Floats:
    """A routed job gets its first answer from the review queue, where the urgent overtake the others.

    A random share of the jobs goes ahead of all, so even under a backlog every level of urgency has answers.
    """
    weights = by_stratum(probability, answered, [~routed], arrival)
    served = routed & (urgency > urgency[routed & ~answered].max(initial=-np.inf))
    # Where the queue has come to, the share of answers drops from all to a few, so no cell may reach across.
    for part in (served, routed & ~served) if (answered & routed & ~served).any() else (routed,):
        weights[part] = within_queue(1 / probability[part], answered[part], urgency[part])
    return weights
