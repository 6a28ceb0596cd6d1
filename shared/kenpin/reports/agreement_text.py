"""What the agreement report and the terminal both say."""

from typing import TypeVar

from kenpin.reports.text import counted, decimal
from kenpin.stats.agreement.results import Agreement, AnnotatorRow, Finding, PairRow

Row = TypeVar("Row", AnnotatorRow, PairRow)

HEADLINES: dict[Finding, str] = {
    "agree": "The annotators agree",
    "missed": "The main disagreement is missed objects",
    "loose": "The main disagreement is loose drawing",
    "mislabelled": "The main disagreement is confused labels",
    "chance": "Agreement is no better than chance",
    "undefined": "No verdict",
}


def weakest(rows: list[Row], limit: int) -> list[Row]:
    """All the rows if they fit, otherwise those whose detection is most surely low."""
    if len(rows) <= limit:
        return rows
    return sorted(rows, key=lambda row: row.detection.interval[1] if row.detection.interval else 2)[:limit]


def facts(result: Agreement) -> dict[str, str]:
    """What was measured, and how."""
    coverage, chance, settings = result.coverage, result.chance, result.settings
    images = f"{coverage.measured:,} of {coverage.images:,} measured"
    if coverage.single_answer:
        images += f"; {coverage.single_answer:,} with only one answer"
    if coverage.left_out:
        images += f"; {coverage.left_out:,} left out at random"

    def drawn(sample: int | None) -> str:
        return "all answers to other images" if sample is None else f"{sample:,} drawn at random from other images"

    return {
        "Images": images,
        "Answers": f"{coverage.answers:,} by {counted(coverage.annotators, 'annotator')}, "
        f"{coverage.empty_answers:,} of them empty, with {counted(coverage.objects, 'object')}",
        "Matching": f"{settings.shapes}, one to one, from IoU {settings.iou:g}; loose from {settings.loose_iou:g}"
        + ("; images scaled to one size" if settings.scaled else ""),
        "Chance": f"each answer against {drawn(chance.sample)}: {chance.comparisons:,} comparisons, "
        f"{chance.matches:,} matches, F {decimal(chance.f_chance)} against {decimal(chance.f_observed)} observed",
        "Overall chance": f"each answer against {drawn(chance.overall_sample)}: "
        f"{chance.overall_comparisons:,} comparisons",
    }
