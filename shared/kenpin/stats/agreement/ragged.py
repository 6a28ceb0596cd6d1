"""Array idioms for groups of unequal size."""

from collections.abc import Iterator

import numpy as np

from kenpin.shapes.arrays import Floats, Ints


def offsets(counts: Ints) -> Ints:
    """Where each group begins, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts)])


def spread(counts: Ints) -> tuple[Ints, Ints]:
    """For each member of groups of these sizes: its group, and its place in the group."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - offsets(counts)[group]


def groups(keys: Ints) -> list[Ints]:
    """The positions that hold each distinct key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def compact(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys, none negative, and the index of each key among them. Dense keys need no sort."""
    if keys.max(initial=0) > 16 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.zeros(keys.max(initial=0) + 1, bool)
    present[keys] = True
    return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]


def batches(costs: Ints, budget: int) -> Iterator[slice]:
    """Runs of consecutive items, each run costing about `budget`."""
    cuts = [0, *(np.flatnonzero(np.diff(np.cumsum(costs) // budget)) + 1).tolist(), len(costs)]
    return map(slice, cuts, cuts[1:])


def components(a: Ints, b: Ints, nodes: int) -> Ints:
    """For each node of the graph with edges a-b, the lowest node that it is connected to."""
    root = np.arange(nodes)
    while (apart := root[a] != root[b]).any():
        a, b = a[apart], b[apart]
        np.minimum.at(root, np.maximum(root[a], root[b]), np.minimum(root[a], root[b]))
        while not np.array_equal(higher := root[root], root):
            root = higher
    return root


def divide(numerator: Floats | Ints, denominator: Floats | Ints, otherwise: float = 0) -> Floats:
    result: Floats = np.full(np.broadcast_shapes(np.shape(numerator), np.shape(denominator)), float(otherwise))
    np.divide(numerator, denominator, out=result, where=denominator != 0)
    return result


def sums(keys: Ints, values: Floats | Ints, size: int) -> Floats:
    return np.bincount(keys, values, size).astype(float, copy=False)
