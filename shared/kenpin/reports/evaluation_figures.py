"""The pictures in an evaluation report: curves, the confusion matrix and the worst photos."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from kenpin.errors import KenpinError
from kenpin.reports.charts import chart
from kenpin.reports.evaluation_words import MEASURE_NAMES
from kenpin.reports.overlay import DASHED, DOTTED, Mark, overlay
from kenpin.reports.palette import ACCENT, BAD, INK, MUTED, SECOND
from kenpin.stats.evaluation.matching import Kind, Outcome
from kenpin.stats.evaluation.scores import Scores
from kenpin.stats.evaluation.study import Evaluation
from kenpin.stats.evaluation.thresholds import Point, sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from kenpin.reports.evaluation import Photos

WORST_PHOTOS = 12
MATRIX_LABELS = 14
MARKS_A_PHOTO = 500


@dataclass(frozen=True)
class Matrix:
    """Rows are true labels and columns detected ones: `labels`, then all the others if `folded`, then nothing."""

    labels: list[str]
    folded: bool
    counts: list[list[int]]


@dataclass(frozen=True)
class Picture:
    image: str
    caption: str
    svg: Markup


def threshold_chart(evaluation: Evaluation) -> Markup:
    def draw(axes: "Axes") -> None:
        for measure, name in MEASURE_NAMES.items():
            axes.plot(_column(evaluation.sweep, "confidence"), _column(evaluation.sweep, measure), label=name)
        axes.axvline(evaluation.settings.confidence, color=MUTED, linewidth=0.9, linestyle="-", label="In use")
        _finish(axes, "Confidence threshold", "")

    return chart(draw, "Precision, recall and F1 at each confidence threshold")


def curve_chart(evaluation: Evaluation) -> Markup:
    def draw(axes: "Axes") -> None:
        curves = {"This model": evaluation.sweep}
        if evaluation.baseline:
            curves["Baseline"] = sweep(evaluation.baseline.matching)
        for name, curve in curves.items():
            axes.plot(_column(curve, "recall"), _column(curve, "precision"), label=name)
        x, y = evaluation.result.scores.overall.recall, evaluation.result.scores.overall.precision
        if x.value is not None and y.value is not None and x.interval and y.interval:
            across, up = np.abs(np.c_[list(x.interval)] - x.value), np.abs(np.c_[list(y.interval)] - y.value)
            axes.errorbar(x.value, y.value, up, across, "o", color=INK, markersize=4, linewidth=1, label="In use")
        axes.xaxis.set_major_formatter("{x:.0%}")
        _finish(axes, "Recall", "Precision")

    return chart(draw, "Precision against recall as the threshold moves")


def matrix(scores: Scores) -> Matrix:
    """Too many labels to print are cut down to those most often confused, then the commonest."""
    confused: Counter[str] = Counter()
    for (true, detected), count in scores.confusion.items():
        if true and detected and true != detected:
            confused.update({true: count, detected: count})
    ranked = sorted(scores.classes, key=lambda label: (-confused[label], -scores.classes[label].images))
    labels, folded = sorted(ranked[:MATRIX_LABELS]), len(ranked) > MATRIX_LABELS
    place = {None: -1} | {label: index for index, label in enumerate(labels)}
    counts = np.zeros((len(labels) + folded + 1,) * 2, int)
    for (true, detected), count in scores.confusion.items():
        counts[place.get(true, -2), place.get(detected, -2)] += count
    return Matrix(labels, folded, counts.tolist())


def worst(evaluation: Evaluation, photos: "Photos | None") -> list[Picture]:
    """The photos with the most FP and FN. One that is missing or unreadable is drawn as its boxes alone."""
    matching = evaluation.result.matching
    outcome = matching.at(evaluation.settings.confidence)
    tp, fp, fn = matching.by_image(matching.tally(outcome))
    pictures = []
    for image in np.argsort(-(fp + fn), kind="stable")[: min(WORST_PHOTOS, np.count_nonzero(fp + fn))].tolist():
        answer, marks = evaluation.truth.answers[image], _marks(evaluation, outcome, image)
        caption = f"{tp[image]:,} correct, {fp[image]:,} false, {fn[image]:,} not found"
        if len(marks) > MARKS_A_PHOTO:
            marks, caption = marks[-MARKS_A_PHOTO:], f"{caption}; {MARKS_A_PHOTO} of the boxes are drawn"
        size = (1, 1) if answer.fractional else (answer.width, answer.height)
        svg = None
        with suppress(KenpinError, OSError):
            if photos and (path := photos(answer)):
                svg = overlay(marks, caption, size, path.read_bytes())
        caption += "" if svg else " (photo not available)"
        pictures.append(Picture(answer.image, caption, svg or overlay(marks, caption, size)))
    return pictures


def _marks(evaluation: Evaluation, outcome: Outcome, image: int) -> list[Mark]:
    """The errors come last, so that they lie on top."""
    truth, found = evaluation.truth, evaluation.result.detections
    quiet, errors = [], []
    here = found.answer[outcome.rows] == image
    for row, kind in zip(outcome.rows[here].tolist(), map(Kind, outcome.detection_kind[here].tolist()), strict=True):
        if kind is Kind.correct:
            quiet.append(Mark(found.boxes[row], colour=ACCENT, dashes=DOTTED))
        elif kind is not Kind.ignored:
            text = f"✗ {found.label_names[found.label[row]]}: {kind.name.replace('_', ' ')}"
            errors.append(Mark(found.boxes[row], text, BAD))
    for row in np.flatnonzero(truth.answer == image).tolist():
        label, kind = truth.label_names[truth.label[row]], Kind(outcome.truth_kind[row])
        if kind is Kind.ignored:
            quiet.append(Mark(truth.boxes[row], f"ignored: {label}", MUTED, DOTTED))
        elif kind is not Kind.correct:
            errors.append(Mark(truth.boxes[row], label, SECOND, DASHED))
    return quiet + errors


def _column(curve: list[Point], name: str) -> list[float]:
    return [np.nan if (value := getattr(point, name)) is None else value for point in curve]


def _finish(axes: "Axes", across: str, up: str) -> None:
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel=across, ylabel=up)
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, columnspacing=1.2)
