"""kenpin models: the catalogue, and faster builds of a model."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from kenpin.cli.options import Labels, label_names, model_path
from kenpin.errors import KenpinError
from kenpin.vision.catalogue import CATALOGUE, fetch, models_dir, recorded_default, resolve

app = typer.Typer(help="List, download, optimise and export models.", add_completion=False, no_args_is_help=True)

Truth = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Labels for the photos, in any format, to measure accuracy.")
]


@app.command("list")
def list_models() -> None:
    """The models that Kenpin knows by name."""
    table = Table("Name", "Licence", "State", "About", box=None, pad_edge=False)
    for entry in CATALOGUE.values():
        state = "downloaded" if entry.path.is_file() else "-"
        table.add_row(
            entry.name, entry.licence, "default" if entry.name == recorded_default() else state, entry.summary
        )
    Console().print(table)
    typer.echo(f"Models are kept in {models_dir()}.", err=True)


@app.command()
def pull(names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Names from the catalogue.")]) -> None:
    """Download models ahead of their use, and print their paths."""
    for name in names:
        typer.echo(fetch(name))


@app.command()
def optimize(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file or a name from the catalogue.")],
    images: Annotated[Path, typer.Option(metavar="DIR", help="Photos of the kind that the model will see.")],
    out: Annotated[Path, typer.Option(metavar="PATH", help="The ONNX file to write.")],
    truth: Truth = None,
    max_change: Annotated[
        float, typer.Option(metavar="PERCENT", min=0, max=100, help="How many of the detections may differ.")
    ] = 5,
    max_loss: Annotated[
        float, typer.Option(metavar="POINTS", min=0, help="How much mAP may be lost, where --truth is given.")
    ] = 1,
    labels: Labels = None,
) -> None:
    """Quantise a model to INT8 on your own photos, and compare it with the original on others.

    A build that differs too much, or is no faster on this CPU, is refused.
    """
    from kenpin.cli.models import builds

    _check_free(out)
    builds.optimize(model_path(model), images, out, truth, label_names(labels), max_change / 100, max_loss)


@app.command()
def export(
    weights: Annotated[str, typer.Argument(metavar="WEIGHTS", help="An Ultralytics .pt file, or yolo11n.pt.")],
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The ONNX file to write.", show_default="NAME.onnx here")
    ] = None,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Photos to compare on.", show_default="two samples")
    ] = None,
    truth: Truth = None,
) -> None:
    """Turn PyTorch weights into ONNX with dynamic axes, and compare the two. Needs the train extra."""
    from kenpin.cli.models import builds

    source = resolve(weights)
    if source.suffix.lower() != ".pt":
        raise KenpinError(f"{source.name} is not a .pt file. An ONNX model needs no export.")
    if truth and not images:
        raise KenpinError("--truth needs --images, the folder of its photos.")
    _check_free(out := out or Path(f"{source.stem}.onnx"))
    builds.export(source, images, out, truth)


def _check_free(out: Path) -> None:
    if out.exists():
        raise KenpinError(f"{out} already exists. Choose another name, or remove it first.")
    if out.suffix.lower() == ".pt":
        raise KenpinError(f"The result is an ONNX file, so its name cannot be {out.name}.")
