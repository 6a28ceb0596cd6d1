"""The one matcher behind every precision and recall: plain arrays in, any number of images at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kenpin.shapes.arrays import Bools, Floats, Ints
from kenpin.shapes.boxes import box_area, box_intersection, box_iou

DEFAULT_IOU = 0.5
# A false detection that overlaps an object of its label at least this much is a loose box, not background.
LOOSE_IOU = 0.1
FALSE = -1
IGNORED = -2
_PAIRS_AT_ONCE = 100_000


class Boxes(NamedTuple):
    """One row per object. Images and labels are numbered from 0, alike in the truth and the detections."""

    image: Ints
    label: Ints
    boxes: Floats


@dataclass(frozen=True, eq=False)
class Matches:
    """Dropping the detections under a confidence leaves the others' matches as they are."""

    truth_row: Ints  # for each detection: the truth that it found, or FALSE, or IGNORED
    # Pairs of a false detection and a truth that could explain it, the likeliest explanations first.
    near_detection: Ints
    near_truth: Ints
    near_loose: Bools  # the pair overlaps by less than the threshold


def match(
    truth: Boxes, detections: Boxes, scores: Floats, *, iou: float = DEFAULT_IOU, ignored: Bools | None = None
) -> Matches:
    """By falling score, each detection takes the unused truth of its label with the highest IoU, if at least `iou`.

    `ignored` marks crowd regions in the truth: a detection that finds nothing else and lies inside one is
    IGNORED. Ties are settled by size and place, so the order of the rows does not matter.
    """
    ignored = np.zeros(len(truth.image), bool) if ignored is None else ignored
    detection, row, overlap = _overlaps(truth, detections, ignored, iou)
    detection_rank = np.argsort(fixed_order(detections, scores), kind="stable")
    truth_rank = np.argsort(fixed_order(truth, np.zeros(len(ignored))))
    order = np.lexsort((truth_rank[row], -overlap, detection_rank[detection]))
    detection, row, close = detection[order], row[order], overlap[order] >= iou

    truth_row = np.full(len(scores), FALSE)
    truth_row[detection[ignored[row]]] = IGNORED
    eligible = np.flatnonzero(close & ~ignored[row] & (truth.label[row] == detections.label[detection]))
    taken = eligible[first_come(detection[eligible], row[eligible])]
    truth_row[detection[taken]] = row[taken]

    false = truth_row[detection] == FALSE
    sits_on_an_object = np.zeros(len(scores), bool)
    sits_on_an_object[detection[close]] = True
    near = np.concatenate([np.flatnonzero(false & close), np.flatnonzero(false & ~sits_on_an_object[detection])])
    return Matches(truth_row, detection[near], row[near], ~close[near])


def fixed_order(rows: Boxes, scores: Floats) -> Ints:
    """The rows by image, then label, then falling score, then falling area, then coordinates."""
    group = rows.image * (rows.label.max(initial=0) + 1) + rows.label
    _, score_rank = np.unique(-scores, return_inverse=True)
    key = group * len(scores) + score_rank
    order = np.argsort(key)
    same = np.flatnonzero(np.diff(key[order]) == 0)
    tied = np.union1d(same, same + 1)
    boxes = rows.boxes[order[tied]]
    order[tied] = order[tied][np.lexsort((*boxes.T[::-1], -box_area(boxes), key[order[tied]]))]
    return order


def first_come(left: Ints, right: Ints) -> Ints:
    """Going through the pairs in order, the positions of those whose two members are both still free."""
    left_used, right_used = (bytearray(int(side.max(initial=0)) + 1) for side in (left, right))
    taken = []
    for position, (a, b) in enumerate(zip(left.tolist(), right.tolist(), strict=True)):
        if not (right_used[b] or left_used[a]):
            left_used[a] = right_used[b] = 1
            taken.append(position)
    return np.array(taken, np.int64)


def _overlaps(truth: Boxes, detections: Boxes, ignored: Bools, iou: float) -> tuple[Ints, Ints, Floats]:
    """The pairs that overlap enough to matter: detection rows, truth rows and IoU."""
    found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    for detection, row in _neighbours(truth, detections):
        a, b, region = detections.boxes.take(detection, axis=0), truth.boxes.take(row, axis=0), ignored[row]
        overlap = box_iou(a, b)
        overlap[region] = box_intersection(a[region], b[region]) / np.maximum(box_area(a[region]), np.finfo(float).tiny)
        same = detections.label[detection] == truth.label[row]
        keep = np.where(region, same & (overlap >= iou), (overlap >= iou) | (same & (overlap >= LOOSE_IOU)))
        found.append((detection[keep], row[keep], overlap[keep]))
    detection_rows, truth_rows, overlaps = zip(*found, strict=True)
    return np.concatenate(detection_rows), np.concatenate(truth_rows), np.concatenate(overlaps)


def _neighbours(truth: Boxes, detections: Boxes) -> Iterator[tuple[Ints, Ints]]:
    """Batches of the pairs whose boxes may touch, found by a sweep along x so that crowded photos stay quick."""
    if not len(truth.image) or not len(detections.image):
        return
    # Laying the images side by side makes one sweep serve them all.
    stride = 2 * max(np.abs(truth.boxes).max(), np.abs(detections.boxes).max()) + 1
    left, right = (truth.image * stride + truth.boxes[:, side] for side in (0, 2))
    order = np.argsort(left)
    start = np.searchsorted(np.maximum.accumulate(right[order]), detections.image * stride + detections.boxes[:, 0])
    stop = np.searchsorted(left[order], detections.image * stride + detections.boxes[:, 2], side="right")
    counts = np.maximum(stop - start, 0)
    ends = np.cumsum(counts)
    offset = start - (ends - counts)
    top, bottom = truth.boxes[order, 1], truth.boxes[order, 3]
    cuts = np.unique([0, *np.searchsorted(ends, np.arange(0, ends[-1], _PAIRS_AT_ONCE)), len(counts)])
    for first, last in pairwise(cuts.tolist()):
        batch, repeats = slice(first, last), counts[first:last]
        position = np.arange(ends[first] - counts[first], ends[last - 1]) + offset[batch].repeat(repeats)
        touch = np.flatnonzero(
            (top[position] < detections.boxes[batch, 3].repeat(repeats))
            & (bottom[position] > detections.boxes[batch, 1].repeat(repeats))
        )
        yield np.arange(first, last).repeat(repeats)[touch], order[position[touch]]
