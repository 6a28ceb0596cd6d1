"""Scoring results against what people answered, image by image."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Literal, Self

import numpy as np

from kenpin.shapes.arrays import Bools, Ints
from kenpin.shapes.detections import Detections
from kenpin.stats.evaluation.matcher import Boxes, match

WrongBy = Literal["boxes", "counts"]
# One image's score: for each label, its true positives, false positives and false negatives.
Score = list[tuple[str, int, int, int]]


def score(results: Sequence[Detections], answers: Sequence[Detections]) -> list[Score]:
    scores: list[Score] = [[] for _ in results]
    names = sorted({label for each in (*results, *answers) for label in each.labels.tolist()})
    if not names:
        return scores
    found, truth = _stacked(results, names), _stacked(answers, names)
    confidences = np.nan_to_num(np.concatenate([each.scores for each in results]), nan=1)
    hit = match(truth, found, confidences).truth_row >= 0
    cells, cell = np.unique(
        np.concatenate([side.image * len(names) + side.label for side in (found, truth)]), return_inverse=True
    )
    parts = (cell[: len(hit)][hit], cell[: len(hit)][~hit], cell[len(hit) :])
    tp, fp, objects = (np.bincount(part, minlength=len(cells)) for part in parts)
    for key, hits, false, missed in np.column_stack([cells, tp, fp, objects - tp]).tolist():
        scores[key // len(names)].append((names[key % len(names)], hits, false, missed))
    return scores


@dataclass(frozen=True, eq=False)
class Scores:
    """Many images' scores as columns, with a row for each image and label."""

    images: int
    names: list[str]
    image: Ints
    label: Ints
    tp: Ints
    fp: Ints
    fn: Ints

    @classmethod
    def of(cls, scores: Sequence[Score | None]) -> Self:
        rows = [row for each in scores if each for row in each]
        names = sorted({row[0] for row in rows})
        number = {name: index for index, name in enumerate(names)}
        image = np.repeat(np.arange(len(scores)), [len(each or ()) for each in scores])
        label = np.array([number[row[0]] for row in rows], np.int64)
        tp, fp, fn = (np.fromiter(map(itemgetter(column), rows), np.int64) for column in (1, 2, 3))
        return cls(len(scores), names, image, label, tp, fp, fn)

    @property
    def miscount(self) -> Ints:
        return abs(self.fp - self.fn)

    def per_image(self, column: Ints) -> Ints:
        return np.bincount(self.image, column, self.images).astype(np.int64)

    def wrong(self, by: WrongBy) -> Bools:
        """Whether each image has a false or missed object, or a label whose count is off."""
        return self.per_image(self.fp + self.fn if by == "boxes" else self.miscount) > 0


def _stacked(images: Sequence[Detections], names: list[str]) -> Boxes:
    number = {name: index for index, name in enumerate(names)}
    return Boxes(
        np.repeat(np.arange(len(images)), [len(each) for each in images]),
        np.array([number[label] for each in images for label in each.labels.tolist()], np.int64),
        np.concatenate([each.boxes for each in images]),
    )
