"""A whole evaluation: from the truth and detections to every figure of the report."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from typing import Any

import msgspec
import numpy as np

from kenpin.shapes.annotations import Annotations
from kenpin.stats.estimate import CONFIDENCE_LEVEL
from kenpin.stats.evaluation.acceptance import Acceptance, judge
from kenpin.stats.evaluation.align import Selection, align, boxes_of
from kenpin.stats.evaluation.coco import Coco, coco_figures, has_outlines
from kenpin.stats.evaluation.comparison import Comparison, compare
from kenpin.stats.evaluation.matcher import DEFAULT_IOU, fixed_order
from kenpin.stats.evaluation.matching import Matching
from kenpin.stats.evaluation.scores import Scores, score
from kenpin.stats.evaluation.thresholds import Choice, Point, choose, sweep

DEFAULT_CONFIDENCE = 0.25


@dataclass(frozen=True)
class Settings:
    confidence: float = DEFAULT_CONFIDENCE
    iou: float = DEFAULT_IOU
    selection: Selection = field(default_factory=Selection)
    # Both by "precision" or "recall". Minimums make an acceptance test; a threshold is sought for either.
    minimums: Mapping[str, float] = field(default_factory=dict)
    wanted: Mapping[str, float] = field(default_factory=dict)
    baseline_confidence: float | None = None  # by default, `confidence`


@dataclass(frozen=True, eq=False)
class Result:
    """How one set of detections did."""

    detections: Annotations  # aligned
    matching: Matching
    scores: Scores
    boxes: Coco
    masks: Coco | None  # when both the truth and the detections have outlines
    unanswered: int
    unlabelled: int

    def as_json(self) -> dict[str, Any]:
        scores = self.scores.as_json()
        for label, row in scores["classes"].items():
            row["ap"] = self.boxes.by_label.get(label)
        boxes, masks = (each and {**each.figures, "undefined": each.undefined} for each in (self.boxes, self.masks))
        coverage = {
            "images": self.matching.images,
            "objects": self.scores.overall.tp + self.scores.overall.fn,
            "ignored_objects": int(self.matching.truth_ignored.sum()),
            "detections": len(self.detections),
            "images_absent_from_detections": self.unanswered,
            "images_absent_from_truth": self.unlabelled,
        }
        return scores | {"coco": boxes, "coco_masks": masks, "coverage": coverage}


@dataclass(frozen=True, eq=False)
class Evaluation:
    settings: Settings
    truth: Annotations  # aligned
    result: Result
    sweep: list[Point]  # this and `choices` are empty if no detection has a confidence
    choices: list[Choice]
    acceptance: Acceptance | None
    baseline: Result | None
    comparison: Comparison | None
    notices: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        thresholds = [
            {**vars(each), "overall": each.overall and each.overall.as_json(), "chosen_on_this_data": True}
            for each in self.choices
        ]
        return self.result.as_json() | {
            "acceptance": self.acceptance and asdict(self.acceptance),
            "thresholds": thresholds,
            "sweep": [vars(point) for point in self.sweep],
            "baseline": self.baseline and self.baseline.as_json(),
            "comparison": self.comparison and asdict(self.comparison),
            "settings": asdict(self.settings) | {"interval_level": CONFIDENCE_LEVEL},
            "notices": self.notices,
        }


def evaluate(
    truth: Annotations, detections: Annotations, settings: Settings, baseline: Annotations | None = None
) -> Evaluation:
    """Give all of a model's detections, down to `AP_FLOOR`: AP and the sweep need those under the threshold."""
    aligned = align(truth, [detections] if baseline is None else [detections, baseline], settings.selection)
    truth = aligned.truth

    def result_of(index: int, confidence: float) -> Result:
        found = aligned.detections[index]
        # hotcoco works outside the interpreter's lock, so the counting goes on beside it.
        with ThreadPoolExecutor(1) as beside:
            boxes = beside.submit(coco_figures, truth, found)
            matching = Matching.of(truth, found, settings.iou)
            scores = score(matching, confidence)
        masks = coco_figures(truth, found, masks=True) if has_outlines(truth) and has_outlines(found) else None
        coverage = aligned.unanswered[index], aligned.unlabelled[index]
        return Result(found, matching, scores, boxes.result(), masks, *coverage)

    result, other, comparison = result_of(0, settings.confidence), None, None
    if baseline is not None:
        confidence = settings.confidence if settings.baseline_confidence is None else settings.baseline_confidence
        other = result_of(1, confidence)
        comparison = compare(result.matching, settings.confidence, other.matching, confidence)
    ranked = not np.isnan(result.detections.scores).all()
    return Evaluation(
        settings,
        truth,
        result,
        sweep(result.matching) if ranked else [],
        choose(result.matching, {**settings.minimums, **settings.wanted}) if ranked else [],
        judge(result.matching, settings.confidence, settings.minimums),
        other,
        comparison,
        aligned.notices,
    )


def fingerprint(objects: Annotations) -> str:
    """SHA-256 of an aligned set's image names, labels, boxes and ignored regions, whatever its format or order."""
    used, label = np.unique(objects.label, return_inverse=True)
    names = [answer.image for answer in objects.answers], [objects.label_names[index] for index in used]
    ignored = objects.crowd | objects.difficult
    table = np.column_stack([objects.answer, label, objects.boxes.round(4) + 0.0, ignored])
    table = table[fixed_order(boxes_of(objects), ignored.astype(np.float64))]
    return hashlib.sha256(msgspec.json.encode(names) + table.astype("<f8").tobytes()).hexdigest()
