"""From matches between pairs of answers to things that several annotators drew."""

import numpy as np

from kenpin.shapes.arrays import Ints
from kenpin.stats.agreement.comparison import Links
from kenpin.stats.agreement.ragged import compact, components


def cluster(answer: Ints, links: Links, within: Ints | None = None) -> Ints:
    """A cluster number for each object, given its answer. No cluster holds two objects of one answer.

    Linked objects are joined, those with the highest IoU first, starting from the clusters `within`.
    """
    within = np.arange(len(answer)) if within is None else within
    a, b = within[links.a], within[links.b]
    root = components(a, b, within.max(initial=-1) + 1)
    answers = answer.max(initial=0) + 1
    seats = np.sort(root[within] * answers + answer)
    contested = np.zeros(len(root), bool)
    contested[seats[1:][seats[1:] == seats[:-1]] // answers] = True
    contested = contested[root]

    # Only where following every link would seat one annotator twice does their order matter.
    rows = np.flatnonzero(contested[within])
    seated: dict[int, set[int]] = {}
    for node, own in zip(within[rows].tolist(), answer[rows].tolist(), strict=True):
        seated.setdefault(node, set()).add(own)
    members = {node: [node] for node in seated}
    leader = {node: node for node in seated}
    edges = np.flatnonzero(contested[a])
    edges = edges[np.argsort(-links.iou[edges], kind="stable")]
    for one, other in zip(a[edges].tolist(), b[edges].tolist(), strict=True):
        one, other = leader[one], leader[other]
        if one != other and seated[one].isdisjoint(seated[other]):
            seated[one] |= seated.pop(other)
            members[one] += members[other]
            leader |= dict.fromkeys(members.pop(other), one)
    root[list(leader)] = list(leader.values())
    return compact(root[within])[1]
