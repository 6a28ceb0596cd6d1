"""Ultralytics YOLOv8, YOLO11 and YOLO26."""

from ast import literal_eval
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kenpin.vision.families.base import Family, Found, Run
from kenpin.vision.families.labels import choose_labels
from kenpin.vision.families.letterbox import letterbox
from kenpin.vision.families.suppression import corners, suppress
from kenpin.vision.images import Pixels
from kenpin.vision.signature import Signature


class Ultralytics(Family):
    name = "ultralytics"
    confidence = 0.25
    review_below = 0.5

    @classmethod
    def recognises(cls, signature: Signature) -> bool:
        return "names" in signature.metadata and len(signature.outputs) == 1

    def __init__(self, signature: Signature, labels: Sequence[str] | None) -> None:
        ((self.input, shape),) = signature.inputs.items()
        names = list(literal_eval(signature.metadata["names"]).values())
        self.labels = choose_labels(labels, names, len(names))
        height, width = literal_eval(signature.metadata.get("imgsz", "[640, 640]"))
        self.size = (shape[2] or height, shape[3] or width)
        self.multiple = None if shape[2] else 32
        self.longest_side = max(self.size)

    def find(self, run: Run, pixels: Pixels, floor: float) -> Found:
        fitted = letterbox(pixels, self.size, multiple=self.multiple)
        (output,) = run({self.input: fitted.pixels.transpose(2, 0, 1)[None].astype(np.float32) / 255}).values()
        rows = output[0][:, output[0, 4:].max(axis=0).astype(np.float64) >= floor].T.astype(np.float64)
        found = suppress(corners(rows[:, :2], rows[:, 2:4]), rows[:, 4:].argmax(axis=1), rows[:, 4:].max(axis=1), 0.7)
        return replace(found, boxes=fitted.undo(found.boxes))
