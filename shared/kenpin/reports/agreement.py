"""The agreement report: one HTML file."""

from collections.abc import Callable
from pathlib import Path

from kenpin.reports.agreement_overlays import overlays
from kenpin.reports.agreement_text import HEADLINES, facts, weakest
from kenpin.reports.frame import render
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.stats.agreement import Agreement, measure_agreement
from kenpin.stats.names import some

PICTURES = 12
ROWS = 40
PAIRS = 15


def agreement_report(
    answers: Annotations,
    photos: Callable[[Answer], Path | bytes | None] | None = None,
    *,
    result: Agreement | None = None,
    title: str = "Agreement between annotators",
) -> str:
    """`result` is `measure_agreement(answers)`, if that is at hand. `photos` is asked for a dozen images at most."""
    result = result or measure_agreement(answers)
    return render(
        "agreement.html",
        title=title,
        result=result,
        headline=HEADLINES[result.verdict.kind],
        facts=facts(result),
        rows=ROWS,
        annotators=weakest(result.annotators, ROWS),
        pairs=weakest(result.pairs, PAIRS),
        pictures=overlays(answers, result, result.worst_images[:PICTURES], photos),
        some=some,
    )
