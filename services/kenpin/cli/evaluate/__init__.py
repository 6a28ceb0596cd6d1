"""kenpin evaluate: precision and recall against labelled photos."""

import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from kenpin.cli.options import Labels, Model, label_names
from kenpin.cli.shares import share_option
from kenpin.cli.terminal import say_notes

app = typer.Typer(add_completion=False)

EXIT_STATUS = {"passed": 0, "failed": 3, "inconclusive": 4}


class Format(StrEnum):
    table = "table"
    json = "json"
    html = "html"


@app.command()
def evaluate(
    truth: Annotated[Path, typer.Argument(metavar="TRUTH", help="The true labels: a file, a folder or a zip.")],
    detections: Annotated[Path | None, typer.Option(metavar="FILE", help="Score these, and run no model.")] = None,
    model: Model = None,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="The photos, if not beside the truth.")] = None,
    conf: Annotated[
        float | None, share_option("The lowest confidence that counts.", "the model's own, or 0.25 for a file")
    ] = None,
    iou: Annotated[float | None, share_option("The least overlap of a correct box.", "0.5")] = None,
    output: Annotated[Format, typer.Option("--format", help="How to print the results.")] = Format.table,
    min_precision: Annotated[float | None, share_option("Test that precision is at least this.")] = None,
    min_recall: Annotated[float | None, share_option("Test that recall is at least this.")] = None,
    want_precision: Annotated[float | None, share_option("Find the threshold that gives this precision.")] = None,
    want_recall: Annotated[float | None, share_option("Find the threshold that gives this recall.")] = None,
    rename: Annotated[
        list[str] | None, typer.Option("--map", metavar="FROM=TO", help="Score one label as another. Repeatable.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Score only these labels, between commas.")
    ] = None,
    annotator: Annotated[str | None, typer.Option(metavar="NAME", help="Whose answers are the truth.")] = None,
    labelled_by: Annotated[str | None, typer.Option(metavar="TEXT", help="Who made the truth, for the report.")] = None,
    baseline_detections: Annotated[Path | None, typer.Option(metavar="FILE", help="Compare with these.")] = None,
    baseline_model: Annotated[str | None, typer.Option(metavar="MODEL", help="Compare with this model.")] = None,
    baseline_conf: Annotated[float | None, share_option("The baseline's threshold.", "as for --conf")] = None,
    labels: Labels = None,
) -> None:
    """Measure precision and recall against labelled photos.

    With --min-precision or --min-recall, the exit status is 0 if the test passed, 3 if it failed and 4 if it is
    inconclusive.
    """
    if detections and model:
        raise typer.BadParameter("give --detections or --model, not both")
    if baseline_detections and baseline_model:
        raise typer.BadParameter("give --baseline-detections or --baseline-model, not both")
    if baseline_conf is not None and not (baseline_detections or baseline_model):
        raise typer.BadParameter("--baseline-conf needs --baseline-detections or --baseline-model")
    if detections and labels and not baseline_model:
        raise typer.BadParameter("--labels names a model's classes; to score only some labels, use --only")
    if iou == 0:
        raise typer.BadParameter("expected an overlap above 0", param_hint="--iou")
    renamed = _renaming(rename or [])

    from kenpin import formats
    from kenpin.cli.evaluate.sources import DataSet
    from kenpin.reports.evaluation import Provenance, build_report
    from kenpin.stats.evaluation.align import Selection
    from kenpin.stats.evaluation.matcher import DEFAULT_IOU
    from kenpin.stats.evaluation.study import Settings

    with formats.open_images(truth, images) as photos:
        data = DataSet(truth, images, photos, annotator)
        found = data.detections(detections, model, conf, label_names(labels))
        other = None
        if baseline_detections or baseline_model:
            threshold = conf if baseline_conf is None else baseline_conf
            other = data.detections(baseline_detections, baseline_model, threshold, label_names(labels))
        settings = Settings(
            found.confidence,
            iou or DEFAULT_IOU,
            Selection(renamed, _listed(only or [], data.truth.label_names), annotator),
            _given(precision=min_precision, recall=min_recall),
            _given(precision=want_precision, recall=want_recall),
            other.confidence if other else None,
        )
        provenance = Provenance(
            data.name, found.source, other.source if other else None, labelled_by, data.photos_sha256
        )
        report = build_report(
            data.truth, found.objects, provenance, settings, photos=photos, baseline=other.objects if other else None
        )
        say_notes(report.evaluation.notices)
        if output is Format.json:
            typer.echo(msgspec.json.format(msgspec.json.encode(report.as_json())))
        elif output is Format.html:
            typer.echo(report.html().encode())
        else:
            from kenpin.cli.evaluate.table import print_report

            print_report(report, sys.stdout)
    if acceptance := report.evaluation.acceptance:
        raise typer.Exit(EXIT_STATUS[acceptance.verdict])


def _given(**values: float | None) -> dict[str, float]:
    return {name: value for name, value in values.items() if value is not None}


def _listed(values: list[str], known: Iterable[str]) -> list[str]:
    """Names between commas, unless the whole is a label."""
    return [name for value in values for name in ([value] if value in known else label_names(value) or [])]


def _renaming(pairs: list[str]) -> dict[str, str]:
    renamed: dict[str, str] = {}
    for pair in pairs:
        old, _, new = (part.strip() for part in pair.partition("="))
        if not (old and new) or "=" in new or renamed.setdefault(old, new) != new:
            raise typer.BadParameter(f"expected one FROM=TO for each label, got {pair!r}", param_hint="--map")
    return renamed
