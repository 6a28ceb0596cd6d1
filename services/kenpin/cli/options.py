"""Options that several commands share."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from kenpin.errors import KenpinError
from kenpin.vision.catalogue import CATALOGUE, resolve

Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        help=f"A model file, or one of {', '.join(CATALOGUE)}.",
        show_default="KENPIN_MODEL, or the model that the first run chose",
    ),
]
Labels = Annotated[
    str | None,
    typer.Option(
        "--labels",
        metavar="NAMES",
        help="The model's labels in class order: names between commas, or a text file with one name a line.",
    ),
]


def model_path(model: str | None) -> Path:
    """The ONNX file for a --model value, downloaded or exported first if need be."""
    path = resolve(model or os.environ.get("KENPIN_MODEL") or None)
    if path.suffix.lower() != ".pt":
        return path
    from kenpin.training.export import export_onnx

    return export_onnx(path)


def label_names(labels: str | None) -> list[str] | None:
    """The names that a --labels value gives."""
    if labels is None:
        return None
    if os.path.isfile(labels):  # noqa: PTH113 (Path.is_file raises for a list that is too long to be a name)
        try:
            labels = Path(labels).read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise KenpinError(f"Cannot read {labels} as UTF-8 text: {error}") from error
    elif re.fullmatch(r"[^,]*\.(txt|names|csv)", labels):
        raise KenpinError(f"The file of labels {labels} does not exist.")
    lines = [line for line in labels.splitlines() if line.strip()]
    names = [name.strip() for name in (re.split("[,，、]", lines[0]) if len(lines) == 1 else lines) if name.strip()]
    if not names:
        raise KenpinError("--labels names no label.")
    return names
