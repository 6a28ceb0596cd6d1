"""Megvii's YOLOX, exported with its raw grid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kenpin.shapes.arrays import Floats
from kenpin.vision.families.base import Family, Found, Run
from kenpin.vision.families.labels import COCO_LABELS, choose_labels
from kenpin.vision.families.letterbox import letterbox
from kenpin.vision.families.suppression import corners, suppress
from kenpin.vision.images import Pixels
from kenpin.vision.signature import Signature

STRIDES = (8, 16, 32)
NMS_IOU = 0.45


class Yolox(Family):
    name = "yolox"
    confidence = 0.25
    review_below = 0.5

    @classmethod
    def recognises(cls, signature: Signature) -> bool:
        match [*signature.inputs.values()], [*signature.outputs.values()]:
            case [(_, 3, int(height), int(width))], [(_, int(cells), int(columns))]:
                return columns > 5 and cells == len(_grid(height, width))
        return False

    def __init__(self, signature: Signature, labels: Sequence[str] | None) -> None:
        ((self.input, (_, _, height, width)),) = signature.inputs.items()
        ((_, _, columns),) = signature.outputs.values()
        assert height and width and columns  # noqa: PT018
        classes = columns - 5
        self.labels = choose_labels(labels, COCO_LABELS if classes == len(COCO_LABELS) else None, classes)
        self.size = (height, width)
        self.longest_side = max(self.size)
        self.grid = _grid(height, width)

    def find(self, run: Run, pixels: Pixels, floor: float) -> Found:
        fitted = letterbox(pixels, self.size, centred=False)
        (output,) = run({self.input: fitted.pixels.transpose(2, 0, 1)[None, ::-1].astype(np.float32)}).values()
        scores = output[0, :, 4].astype(np.float64) * output[0, :, 5:].max(axis=1)
        passed = scores >= floor
        rows, cells = output[0, passed].astype(np.float64), self.grid[passed]
        boxes = corners((rows[:, :2] + cells[:, :2]) * cells[:, 2:], np.exp(rows[:, 2:4]) * cells[:, 2:])
        found = suppress(boxes, rows[:, 5:].argmax(axis=1), scores[passed], NMS_IOU)
        return replace(found, boxes=fitted.undo(found.boxes))


def _grid(height: int, width: int) -> Floats:
    """The column, row and stride of each output row."""
    cells = [(x, y, stride) for stride in STRIDES for y in range(height // stride) for x in range(width // stride)]
    return np.array(cells, np.float64)
