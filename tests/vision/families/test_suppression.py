import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kenpin.shapes.boxes import box_iou
from kenpin.vision.families.base import Found
from kenpin.vision.families.suppression import corners, suppress_overlaps


@given(st.integers(0, 2**32), st.integers(0, 60))
def test_a_box_is_dropped_exactly_when_a_better_kept_box_of_its_class_overlaps_it(seed, count):
    random = np.random.default_rng(seed)
    boxes = corners(random.uniform(-20, 20, (count, 2)), random.uniform(20, 60, (count, 2)))
    classes, scores = random.integers(0, 3, count), random.integers(0, 10, count) / 10
    kept = []
    for row in np.argsort(-scores, kind="stable"):
        if all(classes[row] != classes[other] or box_iou(boxes[row], boxes[other]) <= 0.5 for other in kept):
            kept.append(row)
    assert suppress_overlaps(Found(boxes, classes, scores), 0.5).boxes.tolist() == boxes[kept].tolist()
