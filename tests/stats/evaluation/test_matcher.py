import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from kenpin.stats.evaluation import matcher
from kenpin.stats.evaluation.matcher import FALSE, IGNORED, Boxes, match

# A coarse grid makes ties, and overlaps exactly at the threshold, common.
box = st.tuples(*[st.integers(-1, 2)] * 2, *[st.integers(1, 4)] * 2).map(lambda b: (*b[:2], b[0] + b[2], b[1] + b[3]))
place = (st.integers(0, 1), st.integers(0, 1), box)
truths = st.lists(st.tuples(*place, st.sampled_from([False, False, False, True])), max_size=20)
detections = st.lists(st.tuples(*place, st.sampled_from([0.2, 0.5, 0.9])), max_size=30)


def columns(rows, last):
    image, label, boxes, extra = zip(*rows, strict=True) if rows else [()] * 4
    return Boxes(np.array(image, int), np.array(label, int), np.reshape(boxes, (-1, 4)) * 1.0), np.array(extra, last)


def outcomes(truth, found, iou=0.5):
    (truth_boxes, crowd), (found_boxes, scores) = columns(truth, bool), columns(found, float)
    rows = match(truth_boxes, found_boxes, scores, iou=iou, ignored=crowd).truth_row
    return sorted((one, truth[row] if row >= 0 else (row,)) for one, row in zip(found, rows.tolist(), strict=True))


def overlap(a, b, crowd):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    area_a, area_b = ((x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in (a, b))
    return shared / (area_a if crowd else area_a + area_b - shared)


def size_and_place(row):
    x1, y1, x2, y2 = row[2]
    return -(x2 - x1) * (y2 - y1), row[2]


def naive(truth, found, iou):
    unused, result = sorted(truth, key=size_and_place), []
    for one in sorted(found, key=lambda row: (-row[3], size_and_place(row))):
        close = [row for row in unused if row[:2] == one[:2] and overlap(one[2], row[2], row[3]) >= iou]
        if objects := [row for row in close if not row[3]]:
            best = max(objects, key=lambda row: overlap(one[2], row[2], False))
            unused.remove(best)
            result.append((one, best))
        else:
            result.append((one, (IGNORED if close else FALSE,)))
    return sorted(result)


@settings(max_examples=200)
@given(truths, detections, st.sampled_from([0.05, 0.25, 0.5, 1]))
def test_it_equals_a_naive_loop(truth, found, iou):
    assert outcomes(truth, found, iou) == naive(truth, found, iou)


@given(truths, detections)
def test_raising_the_threshold_leaves_the_remaining_matches_alone(truth, found):
    confident = [row for row in found if row[3] >= 0.5]
    assert outcomes(truth, confident) == [pair for pair in outcomes(truth, found) if pair[0][3] >= 0.5]


def test_working_in_batches_changes_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    corners = rng.integers(0, 30, (400, 2))
    rows = [(i % 3, 0, (x, y, x + 9, y + 9)) for i, (x, y) in enumerate(corners.tolist())]
    truth, found = [(*row, False) for row in rows[:150]], [(*row, rng.random()) for row in rows[150:]]
    monkeypatch.setattr(matcher, "_PAIRS_AT_ONCE", 7)
    assert outcomes(truth, found) == naive(truth, found, 0.5)
