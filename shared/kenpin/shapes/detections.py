"""What was found in one image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypedDict

import numpy as np

from kenpin.shapes.arrays import Bools, Floats, Ints, Objects


class DetectionRecord(TypedDict):
    label: str
    confidence: float
    box: list[float]


@dataclass(frozen=True, eq=False)
class Detections:
    """Column arrays, one row per object. Boxes are `[x1, y1, x2, y2]` in pixels of the upright image."""

    boxes: Floats
    labels: Objects
    scores: Floats

    def __post_init__(self) -> None:
        count = len(self.labels)
        if self.boxes.shape != (count, 4) or self.scores.shape != (count,):
            raise ValueError(
                f"expected boxes of shape ({count}, 4) and scores of shape ({count},), "
                f"got {self.boxes.shape} and {self.scores.shape}"
            )

    @classmethod
    def from_records(cls, records: Sequence[DetectionRecord]) -> Self:
        return cls(
            np.array([record["box"] for record in records], dtype=np.float64).reshape(-1, 4),
            np.array([record["label"] for record in records], dtype=object),
            np.array([record["confidence"] for record in records], dtype=np.float64),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Bools | Ints | slice) -> Self:
        return type(self)(self.boxes[rows], self.labels[rows], self.scores[rows])

    def above(self, confidence: float) -> Self:
        """The rows that score at least `confidence`."""
        return self[self.scores >= confidence]

    def counts(self) -> dict[str, int]:
        return dict(sorted(Counter(self.labels.tolist()).items()))

    def records(self) -> list[DetectionRecord]:
        rows = zip(self.labels.tolist(), self.scores.tolist(), self.boxes.tolist(), strict=True)
        return [{"label": label, "confidence": score, "box": box} for label, score, box in rows]
