"""A photo's bytes in, detections out."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import onnx

from kenpin.shapes.boxes import box_area, clip_boxes
from kenpin.shapes.detections import Detections
from kenpin.vision.build import Build
from kenpin.vision.engines.onnxruntime import OnnxRuntime
from kenpin.vision.families import recognise
from kenpin.vision.images import MAX_PIXELS, Pixels, decode
from kenpin.vision.signature import Signature

# Review rules look at what lies under the threshold, down to this score.
CANDIDATE_FLOOR = 0.02

EngineChoice = Literal["auto", "onnxruntime", "openvino"]


@dataclass(frozen=True, slots=True, eq=False)
class Prediction:
    width: int
    height: int
    candidates: Detections  # by falling score
    cap_score: float | None  # set when a cap was reached: objects that score this or less may be missing
    pixels: Pixels  # upright RGB as decoded, which for a large JPEG is at reduced scale

    def capped(self, confidence: float) -> bool:
        """Whether a cap may have hidden a detection at or above `confidence`."""
        return self.cap_score is not None and self.cap_score >= confidence


class Detector:
    """One loaded model. Use it from one thread at a time, and create it after any fork."""

    def __init__(
        self, path: Path, *, labels: Sequence[str] | None = None, engine: EngineChoice = "auto", threads: int = 1
    ) -> None:
        data = path.read_bytes()
        model = onnx.load_from_string(data)
        self._family = family = recognise(Signature.of(model), labels)
        self._run = OnnxRuntime(family.adapt(model), threads)
        self._labels = np.array(family.labels, dtype=object)
        self.build = Build(
            name=path.stem,
            sha256=hashlib.sha256(data).hexdigest(),
            family=family.name,
            engine="onnxruntime",
            precision="fp32",
            labels=family.labels,
            confidence=family.confidence,
            review_below=family.review_below,
        )

    def detect(self, data: bytes, floor: float = CANDIDATE_FLOOR, max_pixels: int = MAX_PIXELS) -> Prediction:
        picture = decode(data, self._family.longest_side, max_pixels)
        found = self._family.find(self._run, picture.pixels, floor)
        rows, columns = picture.pixels.shape[:2]
        enlarged = found.boxes * np.array((picture.width / columns, picture.height / rows) * 2)
        boxes = clip_boxes(enlarged, picture.width, picture.height)
        order = np.argsort(-found.scores, kind="stable")
        order = order[box_area(boxes[order]) > 0]
        candidates = Detections(boxes[order], self._labels[found.classes[order]], found.scores[order])
        return Prediction(picture.width, picture.height, candidates, found.cap_score, picture.pixels)
