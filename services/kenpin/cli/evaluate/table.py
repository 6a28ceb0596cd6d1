"""What `kenpin evaluate` prints for people."""

from collections.abc import Iterator
from typing import TextIO

from kenpin.cli.terminal import columns, harmless
from kenpin.reports.evaluation import Report
from kenpin.reports.evaluation_words import CHOSEN_ON_THIS_DATA, FEW, MEASURE_NAMES, direction, goal
from kenpin.reports.text import UNDEFINED, decimal, number, points, with_interval
from kenpin.stats.evaluation.scores import MEASURES, Row
from kenpin.stats.evaluation.study import Evaluation, Result

_COLUMNS = ("TP", "FP", "FN", *MEASURE_NAMES.values())
_CONFUSIONS_SHOWN = 5


def print_report(report: Report, file: TextIO) -> None:
    """The verdict comes last, where a terminal leaves it in view."""
    evaluation, summary = report.evaluation, report.summary
    blocks = [
        [f"{name}: {value}" for name, value in report.facts().items()],
        list(_by_label(evaluation.result)),
        list(_errors_and_ap(evaluation.result)),
        list(_thresholds(evaluation)),
        list(_comparison(evaluation)),
        [summary.headline, *summary.sentences],
    ]
    file.write("\n\n".join("\n".join(map(harmless, lines)) for lines in blocks if lines) + "\n")


def _by_label(result: Result) -> Iterator[str]:
    scores = result.scores
    rows = [
        [label, *_cells(row), decimal(result.boxes.by_label.get(label)), "*" * row.too_few]
        for label, row in scores.classes.items()
    ]
    overall = ["overall", *_cells(scores.overall), decimal(result.boxes.figures["ap"]), "*" * scores.overall.too_few]
    yield from columns([["Label", *_COLUMNS, "AP", ""], *rows, overall], figures=True)
    few = f"; * in {FEW}" if any(row[-1] for row in [*rows, overall]) else ""
    yield f'95% intervals in brackets; "{UNDEFINED}" is undefined{few}.'


def _errors_and_ap(result: Result) -> Iterator[str]:
    scores = result.scores
    yield "Errors: " + ", ".join(f"{kind.replace('_', ' ')} {count:,}" for kind, count in scores.errors.items())
    confused = sorted((-count, a, b) for (a, b), count in scores.confusion.items() if a and b and a != b)
    if confused:
        yield "Most confused: " + ", ".join(f"{a} taken for {b} {-n:,}" for n, a, b in confused[:_CONFUSIONS_SHOWN])
    for shape, coco in (("boxes", result.boxes), ("masks", result.masks)):
        if coco:
            figures = ", ".join(f"{name.upper()} {decimal(coco.figures[name])}" for name in ("ap", "ap50", "ap75"))
            yield f"COCO, {shape}: {figures}" + (f" ({coco.undefined['ap']})" if "ap" in coco.undefined else "")


def _thresholds(evaluation: Evaluation) -> Iterator[str]:
    rows = [
        [goal(each), str(each.confidence), *_cells(each.overall)]
        if each.overall
        else [goal(each), "none", *[UNDEFINED] * len(_COLUMNS)]
        for each in evaluation.choices
    ]
    if rows:
        yield from columns([["Goal", "Threshold", *_COLUMNS], *rows], figures=True)
        yield CHOSEN_ON_THIS_DATA


def _comparison(evaluation: Evaluation) -> Iterator[str]:
    if comparison := evaluation.comparison:
        rows = [
            [label, *(f"{direction(row[name])} {with_interval(row[name], points)}" for name in MEASURES)]
            for label, row in [*comparison.corrected.items(), ("overall", comparison.overall)]
        ]
        yield from columns([["Minus the baseline", *MEASURE_NAMES.values()], *rows], figures=True)
        yield "In percentage points. The labels' intervals are widened to hold for all labels at once."


def _cells(row: Row) -> list[str]:
    return [*map(number, (row.tp, row.fp, row.fn)), *(with_interval(getattr(row, name)) for name in MEASURES)]
