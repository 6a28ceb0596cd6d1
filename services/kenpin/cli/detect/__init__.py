"""kenpin detect: objects in files and folders, with no server."""

import os
import signal
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from kenpin.cli.detect import printing
from kenpin.cli.drawings import Drawings, is_drawing
from kenpin.cli.options import Labels, Model, label_names, model_path
from kenpin.cli.photos import Search, find_photos
from kenpin.cli.shares import share_option
from kenpin.cli.terminal import Progress, as_text, harmless, plural
from kenpin.errors import KenpinError
from kenpin.vision.pool import Detected, Failed, Outcome, detect_files

app = typer.Typer(add_completion=False)


class Format(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"
    coco = "coco"


@app.command()
def detect(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", readable=False, help="Photos, or folders to search.")
    ],
    model: Model = None,
    conf: Annotated[float | None, share_option("The lowest confidence that counts.", "the model's own")] = None,
    output: Annotated[Format, typer.Option("--format", help="How to print the results.")] = Format.table,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Save each photo here with its boxes drawn.")] = None,
    labels: Labels = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many cores to use.", show_default="all")
    ] = None,
) -> None:
    """Find objects in files and folders, with no server.

    A file that cannot be read is reported, the others are done, and the exit status is 1.
    """
    names = label_names(labels)
    search = find_photos(paths, is_drawing)
    if not search.photos:
        raise KenpinError(_nothing_found(search))
    onnx_file = model_path(model)
    drawings = Drawings(draw, search) if draw else None

    with (
        Progress(len(search.unreadable) + len(search.photos)) as progress,
        detect_files(search.photos, onnx_file, conf, labels=names, draw=bool(draw), workers=workers) as run,
    ):
        report = printing.Report(search, run.build, run.build.confidence if conf is None else conf)
        outcomes = _attended(chain(search.unreadable, run), drawings, progress, report.confidence)
        for piece in getattr(printing, output)(report, outcomes):
            with progress.hidden():
                _print(piece)

    progress.finish(f"with {run.build.name} at confidence {report.confidence:g}")
    for note in _passed_over(search):
        progress.note(note)
    if progress.errors:
        raise typer.Exit(1)


def _attended(
    outcomes: Iterable[Outcome], drawings: Drawings | None, progress: Progress, confidence: float
) -> Iterator[Outcome]:
    """The same outcomes, with what every format needs done for each."""
    for outcome in outcomes:
        match outcome:
            case Failed(path, reason):
                progress.error(path, reason)
            case Detected(path):
                if outcome.capped(confidence):
                    progress.note(f"Warning: {as_text(path)}: {printing.CAP_NOTE}")
                if drawings and outcome.drawing:
                    try:
                        drawings.save(path, outcome.drawing)
                    except OSError as error:
                        progress.error(path, f"Its drawing could not be saved: {error}")
        progress.advance(succeeded=isinstance(outcome, Detected))
        yield outcome


def _print(piece: bytes) -> None:
    try:
        sys.stdout.buffer.write(piece)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again on its way out
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(128 + signal.SIGPIPE) from None
        raise KenpinError(f"Cannot write the results: {error.strerror}.") from error


def _nothing_found(search: Search) -> str:
    causes = [f"{as_text(failed.path)}: {failed.reason}" for failed in search.unreadable]
    return "\n".join(map(harmless, ["No photos were found.", *causes, *_passed_over(search)]))


def _passed_over(search: Search) -> Iterator[str]:
    if search.other_files:
        kinds = Counter(as_text(Path(file.suffix.lower() or "no extension")) for file in search.other_files)
        listed = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common(6)) + ", …" * (len(kinds) > 6)
        yield f"Passed over {plural(len(search.other_files), 'other file')}: {listed}."
    if search.drawings:
        yield f"Passed over {plural(search.drawings, 'earlier drawing')}."
