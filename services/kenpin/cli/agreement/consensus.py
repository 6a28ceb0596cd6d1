"""Writing the consensus data set, and beside it the list of conflicts."""

from collections.abc import Callable, Iterator
from pathlib import Path

import typer

from kenpin import formats
from kenpin.cli.terminal import say_notes
from kenpin.errors import KenpinError
from kenpin.formats.spreadsheet import Cell, csv_lines
from kenpin.shapes.annotations import Answer
from kenpin.stats.agreement import Conflict, Consensus


def write_consensus(agreed: Consensus, out: Path, find_photo: Callable[[Answer], Path | None]) -> None:
    if not agreed.annotations.answers:
        raise KenpinError("No image has enough answers for a consensus: it takes two, and no fewer than the quorum.")
    listing = out.resolve().parent / f"{out.resolve().stem}.conflicts.csv"
    if listing.exists():
        raise KenpinError(f"{listing} already exists. Choose another name for the consensus, or remove it first.")

    def photo(answer: Answer) -> bytes | None:
        return path.read_bytes() if (path := find_photo(answer)) else None

    notices = formats.write(agreed.annotations, out, "kenpin", photo)
    try:
        listing.write_bytes(b"".join(csv_lines(_rows(agreed.conflicts))))
    except OSError as error:
        raise KenpinError(f"{listing} cannot be written: {error.strerror}.") from error
    say_notes(notices)
    typer.echo(
        f"Wrote the consensus to {out}. Images: {len(agreed.annotations.answers):,}; "
        f"objects: {len(agreed.annotations):,}; images left out for too few answers: {len(agreed.left_out):,}.\n"
        f"Unresolved conflicts: {len(agreed.unresolved):,}; settled by vote: "
        f"{len(agreed.conflicts) - len(agreed.unresolved):,}. They are listed in {listing}.",
        err=True,
    )


def _rows(conflicts: list[Conflict]) -> Iterator[list[Cell]]:
    """A row for each annotator in each conflict, the unresolved first. One who drew nothing has no label."""
    yield ["conflict", "image", "outcome", "about", "annotator", "label", "x1", "y1", "x2", "y2"]
    for number, conflict in enumerate(sorted(conflicts, key=lambda each: each.outcome != "unresolved"), 1):
        common: list[Cell] = [number, conflict.image, conflict.outcome, ", ".join(conflict.kinds)]
        yield from ([*common, vote.annotator, vote.label, *(vote.box or [None] * 4)] for vote in conflict.votes)
        yield from ([*common, annotator, *[None] * 5] for annotator in conflict.absent)
