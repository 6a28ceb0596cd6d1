"""Two builds of one model on the same photos: their cost, and how far their detections differ."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from kenpin.shapes.annotations import Answer
from kenpin.shapes.arrays import Floats
from kenpin.shapes.boxes import box_iou
from kenpin.shapes.detections import Detections
from kenpin.stats.estimate import Estimate
from kenpin.stats.evaluation.coco import AP_FLOOR
from kenpin.stats.intervals import proportion
from kenpin.vision.detector import Detector

SAME_OBJECT_IOU = 0.5
# An object whose score slips from 0.26 to 0.24 has not been lost by the model.
SCORE_SLACK = 0.1
TIMED_PHOTOS = 20


@dataclass
class Trial:
    """One build's answers, down to AP_FLOOR, and the CPU seconds that some of them took."""

    runs_as: str
    size: int
    found: list[tuple[Answer, Detections]] = field(default_factory=list)
    timings: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return float(np.median(self.timings))


@dataclass(frozen=True, slots=True)
class Difference:
    """Of the detections at or above the confidence, in either build."""

    detections: int
    shared: Estimate  # the other build has the object too, at that confidence or within SCORE_SLACK under it
    same_counts: Estimate  # photos with the same count of every label
    score_change: float | None  # mean, absolute
    box_iou: float | None  # mean


def try_builds(models: Sequence[Path], photos: Iterable[Path], labels: Sequence[str] | None = None) -> list[Trial]:
    """The builds take turns, so that other load on the machine weighs on all alike."""
    detectors = [Detector(model, labels=labels) for model in models]
    trials = [
        Trial(f"{detector.build.engine} {detector.build.precision}", model.stat().st_size)
        for detector, model in zip(detectors, models, strict=True)
    ]
    for photo in photos:
        data = photo.read_bytes()
        for detector, trial in zip(detectors, trials, strict=True):
            found = detector.detect(data, AP_FLOOR)
            trial.found.append((Answer(str(photo), found.width, found.height), found.candidates))
            if len(trial.timings) < TIMED_PHOTOS:  # A second time: compiled by now, and as a server runs it.
                start = time.process_time()
                detector.detect(data)
                trial.timings.append(time.process_time() - start)
    return trials


def difference(before: Trial, after: Trial, confidence: float) -> Difference:
    counted, shared, same_counts, matches = [], [], [], []
    for (_, first), (_, second) in zip(before.found, after.found, strict=True):
        pairs = np.concatenate([_partners(first, second, confidence), _partners(second, first, confidence)])
        counted.append(len(first.above(confidence)) + len(second.above(confidence)))
        shared.append(len(pairs))
        same_counts.append(first.above(confidence).counts() == second.above(confidence).counts())
        matches.append(pairs)
    score_change, iou = np.concatenate(matches).mean(axis=0).tolist() if sum(shared) else (None, None)
    return Difference(
        sum(counted),
        proportion(shared, counted, reason="neither build detects anything"),
        proportion(same_counts, np.ones(len(same_counts))),
        score_change,
        iou,
    )


def _partners(ours: Detections, theirs: Detections, confidence: float) -> Floats:
    """The score gap and the IoU for each of our detections that has its own counterpart."""
    ours, theirs = ours.above(confidence), theirs.above(confidence - SCORE_SLACK)
    iou = box_iou(ours.boxes[:, None], theirs.boxes) * (ours.labels[:, None] == theirs.labels)
    rows, columns = linear_sum_assignment(np.where(iou >= SAME_OBJECT_IOU, 1 + iou, 0), maximize=True)
    pairs = np.stack([abs(ours.scores[rows] - theirs.scores[columns]), iou[rows, columns]], axis=1)
    return pairs[pairs[:, 1] >= SAME_OBJECT_IOU]
