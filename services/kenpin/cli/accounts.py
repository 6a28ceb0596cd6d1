"""What `kenpin users` and `kenpin keys` share."""

from collections.abc import Sequence
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError
from rich.console import Console
from rich.table import Table

from kenpin.store.accounts import Account, Name


def _valid_name(name: str) -> str:
    try:
        return TypeAdapter(Name).validate_python(name)
    except ValidationError as error:
        raise typer.BadParameter("a name has 1 to 100 characters, no slash, and no space at either end") from error


NewName = Annotated[str, typer.Argument(callback=_valid_name)]
Projects = Annotated[list[str] | None, typer.Option("--project", help="Limit it to this project. May be repeated.")]


def print_accounts(accounts: Sequence[Account]) -> None:
    table = Table("name", "role", "projects", "created", box=None)
    for account in accounts:
        table.add_row(account.name, account.role, ", ".join(account.projects or ["all"]), f"{account.created_at:%F}")
    Console(markup=False).print(table)
