"""A finished matching: all that is needed to count hits and errors at any confidence threshold."""

import io
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, Self

import msgspec
import numpy as np

from kenpin.shapes.annotations import Annotations
from kenpin.shapes.arrays import Bools, Floats, Ints
from kenpin.stats.evaluation.align import boxes_of
from kenpin.stats.evaluation.matcher import DEFAULT_IOU, FALSE, IGNORED, first_come, match


class Kind(IntEnum):
    """What became of a detection or of an object. A wrong label or a loose box is one FP and one FN."""

    correct = 0
    wrong_label = 1
    loose_box = 2
    duplicate = 3
    background = 4
    miss = 5
    ignored = 6


@dataclass(frozen=True, eq=False)
class Outcome:
    """The matching at one threshold."""

    rows: Ints  # the detections at or above it
    detection_kind: Ints  # of each of those
    truth_kind: Ints
    partner: Ints  # for each truth, the detection that found, mislabelled or loosely boxed it; otherwise -1


@dataclass(frozen=True, eq=False)
class Matching:
    """Rows are those of the aligned sets. A cell is a pair of image and label that holds any object or detection."""

    images: int
    labels: tuple[str, ...]
    cell_image: Ints
    cell_label: Ints
    truth_cell: Ints
    truth_ignored: Bools
    detection_cell: Ints
    scores: Floats
    truth_row: Ints  # this and the rest are as in `Matches`
    near_detection: Ints
    near_truth: Ints
    near_loose: Bools

    @classmethod
    def of(cls, truth: Annotations, detections: Annotations, iou: float = DEFAULT_IOU) -> Self:
        """From aligned sets. A detection without a confidence is taken as certain."""
        ignored, scores = truth.crowd | truth.difficult, np.nan_to_num(detections.scores, nan=1)
        matches = match(boxes_of(truth), boxes_of(detections), scores, iou=iou, ignored=ignored)
        width = max(len(truth.label_names), 1)
        keys = np.concatenate([each.answer * width + each.label for each in (truth, detections)])
        cells, cell = np.unique(keys, return_inverse=True)
        return cls(
            images=len(truth.answers),
            labels=truth.label_names,
            cell_image=cells // width,
            cell_label=cells % width,
            truth_cell=cell[: len(truth)],
            truth_ignored=ignored,
            detection_cell=cell[len(truth) :],
            scores=scores,
            **vars(matches),
        )

    def at(self, confidence: float) -> Outcome:
        counted = self.scores >= confidence
        rows = np.flatnonzero(counted)
        found = self.truth_row[rows]
        partner = np.full(len(self.truth_cell), -1)
        partner[found[found >= 0]] = rows[found >= 0]
        truth_kind = np.select([self.truth_ignored, partner >= 0], [Kind.ignored, Kind.correct], Kind.miss)

        # A false detection explains at most one object that is left over. If all near it are taken, it is a duplicate.
        kind = np.full(len(self.scores), Kind.background, np.int8)
        kind[self.near_detection] = Kind.duplicate
        pairs = np.flatnonzero(counted[self.near_detection] & (partner[self.near_truth] < 0))
        pairs = pairs[first_come(self.near_detection[pairs], self.near_truth[pairs])]
        detection, truth = self.near_detection[pairs], self.near_truth[pairs]
        kind[detection] = truth_kind[truth] = np.where(self.near_loose[pairs], Kind.loose_box, Kind.wrong_label)
        partner[truth] = detection
        detection_kind = np.select([found == FALSE, found == IGNORED], [kind[rows], Kind.ignored], Kind.correct)
        return Outcome(rows, detection_kind, truth_kind, partner)

    def tally(self, outcome: Outcome) -> tuple[Ints, Ints, Ints]:
        """TP, FP and FN of each cell."""
        right = self.truth_cell[outcome.truth_kind == Kind.correct]
        false = self.detection_cell[outcome.rows[is_error(outcome.detection_kind)]]
        missed = self.truth_cell[is_error(outcome.truth_kind)]
        tp, fp, fn = (np.bincount(cells, minlength=len(self.cell_image)) for cells in (right, false, missed))
        return tp, fp, fn

    def by_image(self, counts: tuple[Ints, Ints, Ints]) -> tuple[Ints, Ints, Ints]:
        """A tally, summed over the labels."""
        tp, fp, fn = (np.bincount(self.cell_image, each, self.images).astype(np.int64) for each in counts)
        return tp, fp, fn

    def to_bytes(self) -> bytes:
        """A NumPy archive of plain arrays, each in its narrowest type."""
        arrays: dict[str, Any] = {each.name: _narrowed(getattr(self, each.name)) for each in fields(self)[2:]}
        header = np.frombuffer(msgspec.json.encode((self.images, self.labels)), np.uint8)
        file = io.BytesIO()
        np.savez(file, header=header, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            arrays = dict(archive)
        images, labels = msgspec.json.decode(arrays.pop("header").tobytes(), type=tuple[int, tuple[str, ...]])
        widened = {name: each.astype(np.int64) if each.dtype.kind == "i" else each for name, each in arrays.items()}
        return cls(images, labels, **widened)


def is_error(kinds: Ints) -> Bools:
    wrong: Bools = (kinds != Kind.correct) & (kinds != Kind.ignored)
    return wrong


def _narrowed(array: Any) -> Any:
    return array.astype(np.min_scalar_type(-int(array.max(initial=0)) - 1)) if array.dtype.kind == "i" else array
