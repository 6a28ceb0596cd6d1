"""Options that take a number from 0 to 1."""

import unicodedata
from contextlib import suppress
from typing import Any

import typer


def share_option(description: str, default: str | bool = False) -> Any:
    return typer.Option(parser=_share, metavar="0..1", help=description, show_default=default)


def _share(typed: str) -> float:
    text = unicodedata.normalize("NFKC", typed).strip()
    with suppress(ValueError):
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= value <= 1:
            return value
    raise typer.BadParameter(f"expected a number from 0 to 1, such as 0.9, or a percentage such as 90%, got {typed}")
