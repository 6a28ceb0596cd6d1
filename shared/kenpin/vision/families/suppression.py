"""Non-maximum suppression: one box for each object."""

import cv2
import numpy as np

from kenpin.shapes.arrays import Floats, Ints
from kenpin.vision.families.base import Found

MAX_DETECTIONS = 3000


def corners(centres: Floats, sizes: Floats) -> Floats:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1)


def suppress(boxes: Floats, classes: Ints, scores: Floats, iou: float) -> Found:
    """Drop each box that overlaps a better one of its class by more than `iou`."""
    rectangles = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)
    kept = np.asarray(cv2.dnn.NMSBoxesBatched(rectangles, scores, classes, 0, iou), np.int64)  # type: ignore[arg-type]
    cap_score = float(scores[kept[MAX_DETECTIONS]]) if len(kept) > MAX_DETECTIONS else None
    kept = kept[:MAX_DETECTIONS]
    return Found(boxes[kept], classes[kept], scores[kept], cap_score)
