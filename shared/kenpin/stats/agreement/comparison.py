"""Comparing many pairs of answers at once, whatever their shapes."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from kenpin.errors import LimitError
from kenpin.shapes.arrays import Bools, Floats, Ints
from kenpin.stats.agreement.assignment import assign
from kenpin.stats.agreement.panel import Panel
from kenpin.stats.agreement.ragged import batches, divide, groups, offsets, spread, sums

LOOSE_IOU = 0.1
_ROUNDING = 1e-12  # an IoU of exactly the threshold must survive scaling
_BLOCK = 32_768  # pairs of objects that fit in the processor's cache
_BATCH = 8_000_000  # pairs of objects whose overlaps are held in memory together
_MAX_OVERLAPS = 20_000_000
_CROWDED = 8192  # pairs of objects above which two answers are compared strip by strip
_STRIP = 64


@dataclass(frozen=True)
class Links:
    """Pairs of objects, `a` of the left answer and `b` of the right, each within one comparison."""

    comparison: Ints
    a: Ints
    b: Ints
    iou: Floats

    def __len__(self) -> int:
        return len(self.iou)

    def __getitem__(self, rows: Bools) -> Self:
        chosen = np.flatnonzero(rows)
        return type(self)(self.comparison[chosen], self.a[chosen], self.b[chosen], self.iou[chosen])

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        none = np.zeros(0, np.int64)
        parts = [cls(none, none, none, np.zeros(0)), *parts]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class Comparisons:
    """Pairs of answers, with what comparing them gave. What was not asked for is empty."""

    left: Ints
    right: Ints
    objects: Ints  # of both answers together
    matches: Links
    loose: Links  # matches among the leftovers, at LOOSE_IOU
    distance: Floats  # between the whole answers: the mean of 1 - IoU from each object to its nearest

    def __len__(self) -> int:
        return len(self.left)

    def count(self, links: Links) -> Floats:
        return np.bincount(links.comparison, minlength=len(self)).astype(float)

    def mismatch(self) -> Floats:
        """The sum of 1 - IoU over each comparison's matches."""
        return sums(self.matches.comparison, 1 - self.matches.iou, len(self))


def compare(
    panel: Panel, left: Ints, right: Ints, *, threshold: float | None, loose: bool = False, whole: bool = False
) -> Comparisons:
    """Match each left answer with its right one at `threshold`, and measure the `whole` answers' distance."""
    floor = 0 if whole or threshold is None else min(threshold, LOOSE_IOU if loose else 1) - _ROUNDING
    objects = panel.size[left] + panel.size[right]
    matches, leftovers, distance = [], [], []
    for batch in batches(panel.size[left] * panel.size[right] + objects, _BATCH):
        links = _overlaps(panel, left[batch], right[batch], floor)
        # An object takes part in many comparisons, and has one slot in each.
        sides = ((left[batch], links.a), (right[batch], links.b))
        slots = [(offsets(panel.size[side])[:-1] - panel.start[side])[links.comparison] + row for side, row in sides]
        if whole:
            nearness = _nearness(panel.size[left[batch]], slots[0], links.iou)
            nearness += _nearness(panel.size[right[batch]], slots[1], links.iou)
            distance.append(1 - divide(nearness, objects[batch], otherwise=1))
        if threshold is None:
            continue
        links.comparison[:] += batch.start
        matched = _match(slots, links.iou, links.iou >= threshold - _ROUNDING)
        matches.append(links[matched])
        if loose:
            free = links.iou >= LOOSE_IOU - _ROUNDING
            for slot in slots:
                free &= np.bincount(slot[matched], minlength=slot.max(initial=0) + 1)[slot] == 0
            leftovers.append(links[_match(slots, links.iou, free)])
    return Comparisons(
        left, right, objects, Links.join(matches), Links.join(leftovers), np.concatenate([[], *distance])
    )


def _match(slots: list[Ints], iou: Floats, allowed: Bools) -> Bools:
    edges = np.flatnonzero(allowed)
    matched = np.zeros(len(iou), bool)
    matched[edges] = assign(slots[0][edges], slots[1][edges], iou[edges])
    return matched


def _nearness(sizes: Ints, slot: Ints, iou: Floats) -> Floats:
    """The sum, over each answer's objects, of the IoU with the nearest object opposite."""
    nearest = np.zeros(sizes.sum())
    np.maximum.at(nearest, slot, iou)
    return sums(spread(sizes)[0], nearest, len(sizes))


def _overlaps(panel: Panel, left: Ints, right: Ints, floor: float) -> Links:
    """Every pair of objects whose IoU is above `floor`, and perhaps some under it."""
    found, count = [], 0
    for comparisons, a, b in _blocks(panel, left, right):
        ceiling = panel.figures.iou_ceiling(a[:, None], b[None])
        cells = np.flatnonzero(ceiling > floor)
        if (count := count + len(cells)) > _MAX_OVERLAPS:
            image = panel.images[panel.image[left[comparisons[0]]]]
            raise LimitError(
                f"The objects in {image!r} overlap in more than {_MAX_OVERLAPS:,} pairs, which is the limit."
            )
        row = cells // b.size
        in_b = cells - row * b.size
        column = in_b - in_b // len(comparisons) * len(comparisons)
        found.append(
            Links(comparisons[column], a.take(row * len(comparisons) + column), b.take(in_b), ceiling.take(cells))
        )
    links = Links.join(found)
    if panel.figures.kind != "boxes":
        links.iou[:] = panel.figures.iou(links.a, links.b)
    return links


def _blocks(panel: Panel, left: Ints, right: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Comparisons of one size, with their left and their right objects: a column for each comparison."""
    for alike in groups(panel.size[left] * (panel.size.max(initial=0) + 1) + panel.size[right]):
        rows, columns = np.arange(panel.size[left[alike[0]]]), np.arange(panel.size[right[alike[0]]])
        cells = len(rows) * len(columns)
        if cells > _CROWDED:
            for one in alike:
                for a, b in _strips(panel, panel.start[left[one]] + rows, panel.start[right[one]] + columns):
                    yield np.array([one]), a[:, None], b[:, None]
        elif cells:
            step = max(_BLOCK // cells, 16)
            for start in range(0, len(alike), step):
                some = alike[start : start + step]
                yield some, panel.start[left[some]] + rows[:, None], panel.start[right[some]] + columns[:, None]


def _strips(panel: Panel, a: Ints, b: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Upright strips of `a`, each with those of `b` that reach into it."""
    x1, _, x2, _ = panel.figures.bounds
    a, b_from, b_to = a[np.argsort(x1[a], kind="stable")], x1[b], x2[b]
    for start in range(0, len(a), _STRIP):
        strip = a[start : start + _STRIP]
        near = b[(b_to > x1[strip[0]]) & (b_from < x2[strip].max())]
        if len(near):
            yield strip, near
