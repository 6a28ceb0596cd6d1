"""One-to-one matching in a sparse graph: the most matches, then the highest total IoU."""

from itertools import permutations

import numpy as np

from kenpin.shapes.arrays import Bools, Floats, Ints
from kenpin.stats.agreement.ragged import compact, components, groups, offsets, spread

# A knot of edges with up to this many objects on each side is solved by trying every order, all knots at once.
_SMALL = 4
_ORDERS = np.array(list(permutations(range(_SMALL))))


def assign(left: Ints, right: Ints, iou: Floats) -> Bools:
    """Which of the edges left-right to keep. The two sides are numbered separately."""
    kept: Bools = (np.bincount(left)[left] == 1) & (np.bincount(right)[right] == 1)
    contested = np.flatnonzero(~kept)
    if len(contested):
        kept[contested] = _untangle(compact(left[contested])[1], compact(right[contested])[1], iou[contested])
    return kept


def _untangle(left: Ints, right: Ints, iou: Floats) -> Bools:
    lefts = int(left.max()) + 1
    _, knot_of = compact(components(left, right + lefts, lefts + int(right.max()) + 1))
    row, rows = _places(knot_of[:lefts])
    column, columns = _places(knot_of[lefts:])
    knot, row, column = knot_of[left], row[left], column[right]
    size = np.maximum(rows, columns)[knot]
    worth = iou + size  # one more match outweighs any gain in IoU
    kept = np.zeros(len(left), bool)

    small = np.flatnonzero(size <= _SMALL)
    knots, table = compact(knot[small])
    tables = np.zeros((_SMALL, _SMALL, len(knots)))
    tables[row[small], column[small], table] = worth[small]
    best = np.argmax([tables[range(_SMALL), order].sum(axis=0) for order in _ORDERS], axis=0)
    kept[small] = _ORDERS[best[table], row[small]] == column[small]

    large = np.flatnonzero(size > _SMALL)
    for members in groups(knot[large]):
        edges = large[members]
        kept[edges] = _solve(row[edges], column[edges], worth[edges])
    return kept


def _places(knot: Ints) -> tuple[Ints, Ints]:
    """Each node's place among those of its knot, and how many each knot has."""
    counts = np.bincount(knot)
    place = np.empty(offsets(counts)[-1], np.int64)
    place[np.argsort(knot, kind="stable")] = spread(counts)[1]
    return place, counts


def _solve(row: Ints, column: Ints, worth: Floats) -> Bools:
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    table = np.zeros((row.max() + 1, column.max() + 1))
    table[row, column] = worth
    partner = np.full(len(table), -1)
    rows, columns = linear_sum_assignment(table, maximize=True)
    partner[rows] = columns
    kept: Bools = partner[row] == column
    return kept
