"""Megvii's YOLOX, exported with its raw grid."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import cv2
import numpy as np
import onnx

from kenpin.shapes.arrays import Floats
from kenpin.vision.families.base import Family, Found, Run
from kenpin.vision.families.labels import COCO_LABELS, choose_labels
from kenpin.vision.families.letterbox import Size, letterbox
from kenpin.vision.families.suppression import corners, suppress_overlaps
from kenpin.vision.graphs.graph import Graph
from kenpin.vision.graphs.layers import PIXELS, take_pixels
from kenpin.vision.images import Pixels
from kenpin.vision.signature import ModelError, Signature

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
        ((_, _, height, width),), ((_, _, columns),) = signature.inputs.values(), signature.outputs.values()
        classes = cast(int, columns) - 5
        self.labels = choose_labels(labels, COCO_LABELS if classes == len(COCO_LABELS) else None, classes)
        self._size = cast(Size, (height, width))
        self._grid = _grid(*self._size)
        self.longest_side = max(self._size)
        self.shapes = [(1, *self._size, 3)]

    def adapt(self, model: onnx.ModelProto) -> onnx.ModelProto:
        graph = Graph(model)
        if graph.nodes("Exp"):
            raise ModelError("This YOLOX model decodes its own boxes. Export it without --decode_in_inference.")
        take_pixels(graph, 1)
        return graph.model()

    def find(self, run: Run, pixels: Pixels, floor: float) -> Found:
        fitted = letterbox(pixels, self._size, [self._size], centred=False)
        (output,) = run({PIXELS: cv2.cvtColor(fitted.pixels, cv2.COLOR_RGB2BGR)[None]}).values()
        cells = np.flatnonzero(output[0, :, 4].astype(np.float64) >= floor)  # A score is at most its objectness.
        rows, grid = output[0, cells].astype(np.float64), self._grid[cells]
        boxes = corners((rows[:, :2] + grid[:, :2]) * grid[:, 2:], np.exp(rows[:, 2:4]) * grid[:, 2:])
        scores = rows[:, 4] * rows[:, 5:].max(axis=1)
        passed = scores >= floor
        found = suppress_overlaps(Found(boxes[passed], rows[passed, 5:].argmax(axis=1), scores[passed]), NMS_IOU)
        return replace(found, boxes=fitted.undo(found.boxes))


def _grid(height: int, width: int) -> Floats:
    """The column, row and stride of each output row."""
    cells = [(x, y, stride) for stride in STRIDES for y in range(height // stride) for x in range(width // stride)]
    return np.array(cells, np.float64)
