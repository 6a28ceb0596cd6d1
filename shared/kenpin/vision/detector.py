"""A photo's bytes in, detections out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from kenpin.shapes.boxes import clip_boxes
from kenpin.shapes.detections import Detections
from kenpin.vision.build import Build
from kenpin.vision.engines import EngineChoice as EngineChoice
from kenpin.vision.engines import start_engine
from kenpin.vision.families import recognise
from kenpin.vision.images import MAX_PIXELS, Pixels, decode
from kenpin.vision.memory import return_free_memory, use_one_heap
from kenpin.vision.signature import ModelError, Signature, read_model

# Review rules look at what lies under the threshold, down to this score.
CANDIDATE_FLOOR = 0.02
# A large photo leaves tens of megabytes behind. Returning them after every photo would cost page faults.
_SECONDS_BETWEEN_TIDYING = 2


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
        use_one_heap()
        model, sha256 = read_model(path)
        self._family = family = recognise(Signature.of(model), labels)
        adapted = family.adapt(model)
        try:
            self._engine = start_engine(adapted, family.shapes, engine, threads)
        except ModelError:
            raise
        except Exception as error:  # The engines' errors share no class.
            raise ModelError(f"The model {path} cannot be run: {error}") from error
        cv2.setNumThreads(threads)
        self._labels = np.array(family.labels, dtype=object)
        self._tidied = time.monotonic()
        self.build = Build(
            name=path.stem,
            sha256=sha256,
            family=family.name,
            engine=self._engine.name,
            precision=self._engine.precision,
            labels=family.labels,
            confidence=family.confidence,
            review_below=family.review_below,
        )

    def warm_up(self) -> None:
        """Compile for every shape of photo in the background, as a server should. Results do not depend on it."""
        self._engine.warm_up()

    def detect(self, data: bytes, floor: float = CANDIDATE_FLOOR, max_pixels: int = MAX_PIXELS) -> Prediction:
        picture = decode(data, self._family.longest_side, max_pixels)
        found = self._family.find(self._engine, picture.pixels, floor)
        if time.monotonic() - self._tidied > _SECONDS_BETWEEN_TIDYING:
            return_free_memory()
            self._tidied = time.monotonic()
        rows, columns = picture.pixels.shape[:2]
        enlarged = found.boxes * np.array((picture.width / columns, picture.height / rows) * 2)
        boxes = clip_boxes(enlarged, picture.width, picture.height)
        order = np.argsort(-found.scores, kind="stable")
        order = order[(boxes[order, 2:] > boxes[order, :2]).all(axis=1)]
        candidates = Detections(boxes[order], self._labels[found.classes[order]], found.scores[order])
        return Prediction(picture.width, picture.height, candidates, found.cap_score, picture.pixels)
