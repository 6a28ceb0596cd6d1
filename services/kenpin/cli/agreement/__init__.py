"""kenpin agreement: how well annotators agree, and their consensus, with no server."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from kenpin import formats
from kenpin.cli.shares import share_option
from kenpin.cli.terminal import say_notes
from kenpin.errors import KenpinError
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.stats.agreement import Agreement, Consensus, Shapes, find_consensus, join_sources, measure_agreement

app = typer.Typer(add_completion=False)
_CONSENSUS = "Consensus"


@app.command()
def agreement(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", readable=False, help="One file that names annotators, or a file or folder for each."
        ),
    ],
    iou: Annotated[float | None, share_option("The IoU from which two objects match.", "0.5; cuboids 0.25")] = None,
    output: Annotated[
        Literal["table", "json", "html"], typer.Option("--format", help="How to print the results.")
    ] = "table",
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="The photos, if not beside the files.")] = None,
    shapes: Annotated[Shapes, typer.Option(help="Compare true shapes, or only boxes or cuboids.")] = "auto",
    max_images: Annotated[
        int | None, typer.Option(metavar="N", min=2, help="Measure a random sample of this many images.")
    ] = None,
    consensus: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Write the consensus here (.jsonl, .json, .zip or a folder), and its conflicts beside it.",
            rich_help_panel=_CONSENSUS,
        ),
    ] = None,
    quorum: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="How many must have drawn an object.",
            show_default="more than half",
            rich_help_panel=_CONSENSUS,
        ),
    ] = None,
    mark_unresolved: Annotated[
        bool,
        typer.Option(
            "--mark-unresolved",
            help="Include unresolved objects as 'difficult', which an evaluation counts neither way.",
            rich_help_panel=_CONSENSUS,
        ),
    ] = False,
) -> None:
    """Measure how well annotators agree on finding, naming and outlining objects, corrected for chance."""
    if consensus is None and (quorum or mark_unresolved):
        raise KenpinError(
            "--quorum and --mark-unresolved shape the consensus. Say where to write it: --consensus PATH."
        )
    # A folder of photos that all annotators share does not tell which of them each was given.
    sets = formats.share_sizes(*(formats.read(file, images=images, backgrounds=images is None) for file in files))
    answers = join_sources(dict(zip(source_names(files), sets, strict=True)))
    result = measure_agreement(answers, iou=iou, shapes=shapes, max_images=max_images)
    say_notes(result.notices)
    if len({file.resolve() for file in files}) < len(files):
        say_notes(["A path is given twice. Its answers agree with themselves, which raises every measure."])
    if result.coverage.annotators < 2:
        say_notes(["There is only one annotator. Name them in the file, or give a file for each."])

    agreed = None
    if consensus is not None:
        from kenpin.cli.agreement.consensus import write_consensus

        agreed = find_consensus(answers, iou=iou, quorum=quorum, shapes=shapes, mark_unresolved=mark_unresolved)
        with ExitStack() as stack:
            write_consensus(agreed, consensus, _photos(stack, files, images))

    if output == "table":
        from kenpin.cli.agreement.table import print_table

        print_table(result)
    else:
        sys.stdout.buffer.write(_json(result, agreed) if output == "json" else _html(result, answers, files, images))


def source_names(files: list[Path]) -> list[str]:
    """What tells the paths apart: a/labels/x.json and b/labels/x.json are a and b."""
    paths = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100 (a link keeps its own name)
    parts = [(*path.parent.parts, path.name if path.is_dir() else path.stem) for path in paths]
    if len(set(parts)) < len(set(paths)):
        parts = [path.parts for path in paths]
    while len({own[-1] for own in parts}) == 1 < len(set(parts)):
        parts = [own[:-1] for own in parts]
    depth = next(n for n in range(1, max(map(len, parts)) + 1) if len({own[-n:] for own in parts}) == len(set(parts)))
    names = [os.fsencode("/".join(own[-depth:])).decode(errors="replace") for own in parts]
    return [f"{name} ({number})" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]


def _photos(stack: ExitStack, files: list[Path], images: Path | None) -> Callable[[Answer], Path | None]:
    finders = [stack.enter_context(formats.open_images(file, images)) for file in files]
    return lambda answer: next(filter(None, (find(answer) for find in finders)), None)


def _json(result: Agreement, agreed: Consensus | None) -> bytes:
    document = msgspec.to_builtins(result)
    if agreed is not None:
        document["consensus"] = {
            "images": len(agreed.annotations.answers),
            "objects": len(agreed.annotations),
            "images_left_out": agreed.left_out,
            "unresolved": agreed.unresolved,
        }
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def _html(result: Agreement, answers: Annotations, files: list[Path], images: Path | None) -> bytes:
    from kenpin.reports.agreement import agreement_report

    with ExitStack() as stack:
        return agreement_report(answers, _photos(stack, files, images), result=result).encode()
