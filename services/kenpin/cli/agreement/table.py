"""The agreement report for a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import wrap

import typer

from kenpin.cli.terminal import columns, harmless
from kenpin.reports.agreement_text import facts, weakest
from kenpin.reports.text import UNDEFINED, decimal, number, percent, with_interval
from kenpin.stats.agreement import Agreement
from kenpin.stats.estimate import Estimate
from kenpin.stats.names import some

ROWS = 10
_WIDTH = 110


def print_table(result: Agreement) -> None:
    typer.echo("\n".join(_lines(result)))


def _lines(result: Agreement) -> Iterator[str]:
    for sentence in result.verdict.sentences:
        yield from wrap(harmless(sentence), _WIDTH)
    measures = {
        "Detection": result.detection,
        "Classification": result.classification,
        "Localisation σ": result.localisation.sigma,
        "Localisation KS": result.localisation.ks,
        "Overall σ": result.overall.sigma,
        "Overall KS": result.overall.ks,
        "Mean IoU (raw)": result.mean_iou,
        "Presence α": result.presence_alpha,
    }
    yield from _table(
        ("Measure", "Value [95% interval]; 1 is perfect, 0 is chance"),
        ((name, f"undefined: {each.reason}" if each.reason else _score(each)) for name, each in measures.items()),
    )
    for name, closeness in (("Localisation", result.localisation), ("Overall", result.overall)):
        if found := closeness.divergence:
            images, without = harmless(some(found.images)), decimal(found.sigma_without)
            yield f"{name} σ and KS disagree, most of all on {images}. Without those σ is {without}."
    yield from _breakdowns(result)
    yield ""
    yield from (f"{name}: {fact}" for name, fact in facts(result).items())


def _breakdowns(result: Agreement) -> Iterator[str]:
    scores = ("Images", "Detection", "Classification", "Localisation σ")
    yield from _table(
        ("Annotator", *scores, "Habits"),
        (
            (r.annotator, number(r.images), *map(_score, (r.detection, r.classification, r.sigma)), ", ".join(r.habits))
            for r in weakest(result.annotators, ROWS)
        ),
        len(result.annotators),
    )
    if len(result.pairs) > 1:
        yield from _table(
            ("Pair", *scores),
            (
                (" and ".join(r.annotators), number(r.images), *map(_score, (r.detection, r.classification, r.sigma)))
                for r in weakest(result.pairs, ROWS)
            ),
            len(result.pairs),
        )
    if result.staple:
        yield from _table(
            ("STAPLE", "Sensitivity", "Specificity", "Meaning"),
            (
                (r.annotator, with_interval(r.sensitivity), with_interval(r.specificity), r.meaning)
                for r in result.staple.annotators
            ),
        )
        yield from wrap(f"Specificity is counted over {result.staple.region}. {result.staple.caveat or ''}", _WIDTH)
    yield from _table(
        ("Label", "Objects", "Detection", "Same label", "Mean IoU"),
        (
            (r.label, number(r.objects), _score(r.detection), percent(r.same_label.value), decimal(r.mean_iou.value))
            for r in result.labels[:ROWS]
        ),
        len(result.labels),
    )
    if reasons := dict.fromkeys(r.detection.reason for r in result.labels[:ROWS] if r.detection.reason):
        yield from wrap(f'Detection is "{UNDEFINED}" where: {"; ".join(reasons)}.', _WIDTH)
    confused = ((" and ".join(r.labels), number(r.count)) for r in result.confusions[:ROWS])
    yield from _table(("Confused labels", "Matches"), confused, len(result.confusions))
    yield from _table(
        ("Worst images", "Missed", "Loose", "Mislabelled"),
        (
            (r.image, *map(number, (r.counts.unmatched, r.counts.loose, r.counts.mislabelled)))
            for r in result.worst_images[: min(ROWS, result.images_in_dispute)]
        ),
        result.images_in_dispute,
    )


def _score(estimate: Estimate) -> str:
    return with_interval(estimate, decimal)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], total: int = 0) -> Iterator[str]:
    """Nothing if there are no rows. `total` is how many there would be if all were shown."""
    if body := list(rows):
        yield ""
        yield from columns([header, *body])
    if total > len(body):
        yield f"and {total - len(body):,} more"
