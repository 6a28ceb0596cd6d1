"""kenpin datasets: inspect and convert annotation files."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer

from kenpin import formats
from kenpin.cli.terminal import harmless, say_notes
from kenpin.errors import KenpinError
from kenpin.formats.writing import Format
from kenpin.shapes.annotations import Annotations, Answer

app = typer.Typer(help="Inspect and convert annotation files.", add_completion=False, no_args_is_help=True)

Source = Annotated[Path, typer.Argument(help="An annotation file, a folder or a zip.", show_default=False)]
Images = Annotated[Path | None, typer.Option(help="The folder or zip of photos, if they are not with the annotations.")]
Truth = Annotated[Path | None, typer.Option(help="The data set whose ids a COCO result list uses.")]


@app.command()
def inspect(
    source: Source,
    images: Images = None,
    truth: Truth = None,
    format: Annotated[Literal["table", "json"], typer.Option(help="How to print the summary.")] = "table",
) -> None:
    """Say what a data set holds, and what had to be mended or left out."""
    found = _read(source, images, truth)
    summary = _summary(found, formats.count_photos(found, source, images))
    if format == "json":
        typer.echo(json.dumps(summary | {"notices": found.notices}, ensure_ascii=False, indent=2))
        return
    for name, value in summary.items():
        if isinstance(value, int):
            typer.echo(f"{name.replace('_', ' ').capitalize():<16}{value:>10,}")
        elif value:
            typer.echo(f"\n{name.capitalize()}")
            typer.echo("\n".join(f"{count:>10,}  {harmless(key)}" for key, count in value.items()))


@app.command()
def convert(
    source: Source,
    out: Annotated[Path, typer.Argument(help="A new folder or .zip, or a .json or .jsonl file for no photos.")],
    format: Annotated[Format, typer.Option("--format", "--to", help="The format to write.")] = "kenpin",
    images: Images = None,
    truth: Truth = None,
    annotator: Annotated[str | None, typer.Option(help="Write only this annotator's answers.")] = None,
) -> None:
    """Write a data set in another format, with its photos."""
    found = _read(source, images, truth)
    if annotator is not None:
        found = _by(annotator, found)
    with formats.open_images(source, images) as find:

        def image_bytes(answer: Answer) -> bytes | None:
            photo = find(answer)
            return photo.read_bytes() if photo else None

        say_notes(formats.write(found, out, format, image_bytes))
    typer.echo(f"Wrote {out}", err=True)


def _read(source: Path, images: Path | None, truth: Path | None) -> Annotations:
    known = None if truth is None else formats.read(truth, images=images, outlines=False)
    found = formats.read(source, images=images, truth=known)
    say_notes(found.notices)
    return found


def _by(annotator: str, found: Annotations) -> Annotations:
    theirs = np.array([answer.annotator == annotator for answer in found.answers], bool)
    if not theirs.any():
        names = sorted({answer.annotator for answer in found.answers if answer.annotator})
        raise KenpinError(f"No answer is by {annotator}. The annotators are: {', '.join(names) or 'not named'}.")
    kept = found.select(theirs[found.answer])
    answers = tuple(answer for answer in found.answers if answer.annotator == annotator)
    return replace(kept, answers=answers, answer=(np.cumsum(theirs) - 1)[kept.answer])


def _summary(found: Annotations, photos: int) -> dict[str, Any]:
    per_label = np.bincount(found.label, minlength=len(found.label_names)).tolist()
    return {
        "images": len({(answer.image, answer.image_id) for answer in found.answers}),
        "photos_found": photos,
        "answers": len(found.answers),
        "empty_answers": len(found.answers) - len(np.unique(found.answer)),
        "objects": len(found),
        "with_confidence": int(np.isfinite(found.scores).sum()),
        "crowd_regions": int(found.crowd.sum()),
        "difficult": int(found.difficult.sum()),
        "shapes": dict(Counter("box" if each is None else type(each).__name__.lower() for each in found.shapes)),
        "labels": {name: count for name, count in sorted(zip(found.label_names, per_label, strict=True)) if count},
        "annotators": dict(sorted(Counter(each.annotator for each in found.answers if each.annotator).items())),
    }
