"""`kenpin train`"""

import fcntl
import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from kenpin import formats
from kenpin.cli.drawings import is_drawing
from kenpin.cli.options import label_names
from kenpin.cli.photos import find_photos
from kenpin.cli.terminal import as_text
from kenpin.cli.train_output import Stages, say_findings, say_result
from kenpin.errors import KenpinError
from kenpin.reports.model_run import locate_photos
from kenpin.reports.training import DEFAULT_BASE, Options
from kenpin.training import fitting, pipeline
from kenpin.training.examples import Source
from kenpin.training.preparation import Material
from kenpin.training.workspace import Workspace
from kenpin.vision.cache import write_whole
from kenpin.vision.catalogue import CATALOGUE, resolve

app = typer.Typer(add_completion=False)

_UNFINISHED = ".unfinished"  # hidden, so that it is not read as a part of a data set around it
_RESULTS = ("model.onnx", "model.pt", "report.html", "report.json")


@app.command()
def train(
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="Labelled photos, in any format that Kenpin reads.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the model and its report.")],
    model: Annotated[
        str, typer.Option("--model", metavar="MODEL", help="The base: an Ultralytics .pt file.")
    ] = DEFAULT_BASE,
    test: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A test set or a folder of photos, to keep out of training. Repeatable."),
    ] = None,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="The photos, if they lie elsewhere.")] = None,
    epochs: Annotated[int | None, typer.Option(show_default="by the number of photos")] = None,
    image_size: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="A multiple of 32.", show_default="by the size of the objects")
    ] = None,
    whole_network: Annotated[
        bool | None,
        typer.Option("--whole-network/--frozen-backbone", help="What is trained.", show_default="whole on a GPU"),
    ] = None,
    mirror: Annotated[bool, typer.Option(help="Also learn from mirrored photos.")] = True,
    only: Annotated[str | None, typer.Option(metavar="NAMES", help="Learn only these labels.")] = None,
    annotator: Annotated[str | None, typer.Option(metavar="NAME", help="Whose answers to learn from.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the data, and stop before training.")] = False,
) -> None:
    """Fine-tune a model on labelled photos. If it is interrupted, the same command goes on from the last epoch."""
    fitting.require_extra()
    if model != DEFAULT_BASE and (model in CATALOGUE or not model.lower().endswith(".pt")):
        raise KenpinError(f"{model} cannot be trained. The base must be an Ultralytics .pt file, or {DEFAULT_BASE}.")
    chosen = {"epochs": epochs, "image_size": image_size, "whole_network": whole_network, "mirror": mirror}
    options = _options(chosen | {"labels": label_names(only), "annotator": annotator})
    paths = [path and as_text(path.resolve()) for path in (dataset, images, *(test or ()))]
    order = json.dumps([paths, model, options.model_dump()])
    place, material = Workspace(out / _UNFINISHED / "work"), _material(dataset, images, test or [])
    with ExitStack() as stack:
        stages = stack.enter_context(Stages())
        if not dry_run:
            stack.enter_context(_claim(out, order, place))
        if place.findings.exists():
            stages.note(f"Going on with the unfinished training in {as_text(out)}, on the data as it was then.")
        findings = pipeline.prepare(
            place, material, lambda: (resolve(model), Path(model).name), options, stages, dry_run=dry_run
        )
        say_findings(findings, stages)
        if dry_run:
            return
        try:
            trained = pipeline.train(place, findings, as_text(Path(out.resolve().name)), stages)
        except KeyboardInterrupt:
            stages.note("Stopped. The same command goes on from the last epoch.")
            sys.exit(130)
        contents = place.model.read_bytes(), place.weights.read_bytes(), trained.html().encode()
        for name, content in zip(_RESULTS, [*contents, trained.model_dump_json(indent=1).encode()], strict=True):
            write_whole(out / name, content)
        place.findings.unlink()
    say_result(trained, out, test[0] if test else None)


def _options(given: dict[str, object]) -> Options:
    try:
        return Options.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        option = str(fault["loc"][0]).replace("labels", "only").replace("_", "-")
        raise typer.BadParameter(fault["msg"], param_hint=f"--{option}") from None


@contextmanager
def _claim(out: Path, order: str, place: Workspace) -> Iterator[None]:
    """The folder is this training's alone. Neither a finished model nor another training's epochs are overwritten."""
    folder = out / _UNFINISHED
    if not place.findings.exists() and (taken := [name for name in _RESULTS if (out / name).exists()]):
        raise KenpinError(f"{as_text(out / taken[0])} already exists. Choose another --out.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "order.json").open("a+", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.seek(0)
            if not place.findings.exists():
                file.truncate()
                file.write(order)
                file.flush()
            elif file.read() != order:
                raise KenpinError(
                    f"{as_text(out)} holds an unfinished training with other data or options. Repeat its command, "
                    f"delete {as_text(folder)}, or choose another --out."
                )
            try:
                yield
            finally:
                if not place.findings.exists():  # There is nothing to go on with.
                    shutil.rmtree(folder)
    except BlockingIOError as error:
        raise KenpinError(f"Another training is using {as_text(out)}.") from error
    except OSError as error:
        raise KenpinError(f"Cannot train in {as_text(out)}: {error.strerror}.") from error


@contextmanager
def _material(dataset: Path, images: Path | None, tests: list[Path]) -> Iterator[Material]:
    with ExitStack() as stack:
        annotations = formats.read(dataset, images=images, outlines=False)
        photo = stack.enter_context(formats.open_images(dataset, images))
        source = Source(as_text(Path(dataset.resolve().name)), annotations, photo)
        yield Material([source], [found for test in tests for found in _test_photos(test, images, stack)])


def _test_photos(test: Path, images: Path | None, stack: ExitStack) -> list[tuple[str, Path]]:
    if test.is_dir() and (photos := find_photos([test], is_drawing).photos):
        return [(as_text(photo), photo) for photo in photos]
    beside, given = (stack.enter_context(formats.open_images(test, folder)) for folder in (None, images))
    cure = f"Without them, {as_text(test)} cannot be kept out of training. Give --test the folder of its photos."
    located = locate_photos(formats.read(test, outlines=False), lambda each: beside(each) or given(each), None, cure)
    return [(answer.image, path) for answer, path in located.items()]
