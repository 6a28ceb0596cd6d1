"""The formats of `kenpin detect`. Each turns outcomes into the bytes to print, as early as the format allows."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kenpin.cli.photos import Search
from kenpin.cli.terminal import as_text, harmless
from kenpin.vision.build import Build
from kenpin.vision.pool import Detected, Failed, Outcome

CAP_NOTE = "The model reached its limit of objects for one photo, so the counts may be too low."
WIDEST_NAME_COLUMN = 60


@dataclass(frozen=True, slots=True)
class Report:
    search: Search
    build: Build
    confidence: float


def table(report: Report, outcomes: Iterable[Outcome]) -> Iterator[bytes]:
    """A row of counts for each photo, then the totals, or for a single photo its boxes."""
    from rich.cells import cell_len

    def padded(text: str, width: int) -> str:
        return harmless(text) + " " * (width - cell_len(harmless(text)))

    paths = [*report.search.photos, *(failed.path for failed in report.search.unreadable)]
    names = ["Photo", *(harmless(as_text(path)) for path in paths)]
    width = min(max(map(cell_len, names)), WIDEST_NAME_COLUMN)

    def row(name: str, objects: str, rest: str) -> bytes:
        return _line(f"{padded(name, width)}  {objects:>7}  {harmless(rest)}".rstrip())

    def counted(name: str, counts: Mapping[str, int], capped: bool) -> bytes:
        listed = ", ".join(f"{label} {count}" for label, count in Counter(counts).most_common())
        return row(name, f"{sum(counts.values())}{'+' if capped else ''}", listed)

    yield row("Photo", "Objects", "Counts")
    totals, any_capped = Counter[str](), False
    for outcome in outcomes:
        if isinstance(outcome, Failed):
            yield row(as_text(outcome.path), "-", "failed")
            continue
        counts, capped = outcome.detections.counts(), outcome.capped(report.confidence)
        totals.update(counts)
        any_capped |= capped
        yield counted(as_text(outcome.path), counts, capped)
        if len(paths) == 1 and counts:
            labels = max(map(cell_len, ["Label", *counts]))
            yield _line(f"\n{padded('Label', labels)}  Confidence      x1      y1      x2      y2")
            for found in outcome.detections.records():
                box = "".join(f"{side:8.0f}" for side in found["box"])
                yield _line(f"{padded(found['label'], labels)}  {found['confidence']:10.2f}{box}")
    if len(paths) > 1:
        yield counted("Total", totals, any_capped)


def jsonl(report: Report, outcomes: Iterable[Outcome]) -> Iterator[bytes]:
    """A line for each photo. One that failed has none, so that no reader can take it for an empty one."""
    for outcome in outcomes:
        if isinstance(outcome, Detected):
            record = {
                "image": as_text(outcome.path),
                "width": outcome.width,
                "height": outcome.height,
                "detections": outcome.detections.records(),
                "counts": outcome.detections.counts(),
                "capped": outcome.capped(report.confidence),
                **_origin(report),
            }
            yield _line(json.dumps(record, ensure_ascii=False))


def csv(report: Report, outcomes: Iterable[Outcome]) -> Iterator[bytes]:
    """A row for each label in each photo. An empty photo has a row that counts 0, a failed one a row with no count."""
    from kenpin.formats.spreadsheet import Cell, csv_lines

    def rows() -> Iterator[Sequence[Cell]]:
        yield "image", "label", "count", "note"
        for outcome in outcomes:
            if isinstance(outcome, Failed):
                yield as_text(outcome.path), None, None, outcome.reason
                continue
            note = CAP_NOTE if outcome.capped(report.confidence) else None
            for label, count in (outcome.detections.counts() or {"": 0}).items():
                yield as_text(outcome.path), label, count, note

    return csv_lines(rows())


def coco(report: Report, outcomes: Iterable[Outcome]) -> Iterator[bytes]:
    """A complete COCO file, once every photo is done."""
    from kenpin.formats.exports import coco_file
    from kenpin.shapes.annotations import Annotations, Answer

    found, capped = [], set()
    for outcome in outcomes:
        if isinstance(outcome, Detected):
            name = as_text(report.search.relative(outcome.path))
            found.append((Answer(name, outcome.width, outcome.height), outcome.detections))
            if outcome.capped(report.confidence):
                capped.add(name)
    info = {"description": "Detections by Kenpin", **_origin(report)}
    yield b"".join(coco_file(Annotations.from_detections(found, report.build.labels), info, capped))


def _origin(report: Report) -> dict[str, object]:
    build = report.build
    model = {"name": build.name, "sha256": build.sha256, "engine": build.engine, "precision": build.precision}
    return {"threshold": report.confidence, "model": model}


def _line(text: str) -> bytes:
    return f"{text}\n".encode(errors="backslashreplace")
