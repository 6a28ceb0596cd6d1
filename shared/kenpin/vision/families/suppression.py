"""Non-maximum suppression: one box for each object."""

import cv2
import numpy as np

from kenpin.shapes.arrays import Floats
from kenpin.vision.families.base import Found

MAX_DETECTIONS = 3000
# Boxes of different classes are moved this far apart, so that one pass serves all classes.
_CLASS_SPACING = 1e5


def corners(centres: Floats, sizes: Floats) -> Floats:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1)


def suppress_overlaps(found: Found, iou: float) -> Found:
    """Drop each box that overlaps a better one of its class by more than `iou`."""
    order = np.argsort(-found.scores, kind="stable")
    boxes, classes, scores = found.boxes[order], found.classes[order], found.scores[order]
    rectangles = np.concatenate([boxes[:, :2] + classes[:, None] * _CLASS_SPACING, boxes[:, 2:] - boxes[:, :2]], axis=1)
    ranks = list(range(len(scores), 0, -1))  # OpenCV would round the scores themselves.
    kept = np.asarray(cv2.dnn.NMSBoxes(rectangles.tolist(), ranks, 0, iou), np.int64)
    cap_score = float(scores[kept[MAX_DETECTIONS]]) if len(kept) > MAX_DETECTIONS else None
    kept = kept[:MAX_DETECTIONS]
    return Found(boxes[kept], classes[kept], scores[kept], cap_score)
