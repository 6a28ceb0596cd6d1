"""`kenpin users`"""

from typing import Annotated

import typer

from kenpin.cli.accounts import NewName, Projects, print_accounts
from kenpin.cli.wiring import DataDir, public_url, transaction
from kenpin.store import accounts, sign_ins
from kenpin.store.tables.core import Role

app = typer.Typer(help="Manage the people who sign in.", add_completion=False, no_args_is_help=True)

Url = Annotated[str | None, typer.Option(help="The server's address.", show_default="KENPIN_PUBLIC_URL")]


@app.command()
def add(
    name: NewName,
    role: Annotated[Role, typer.Option()] = Role.REVIEWER,
    project: Projects = None,
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """Add a person, and print the one-time link with which they sign in and choose a password."""
    with transaction(data_dir) as connection:
        person = accounts.create(connection, name, role, project or None, is_person=True)
        address = sign_ins.link(connection, person, url or public_url())
    typer.echo(address)


@app.command()
def link(name: str, url: Url = None, data_dir: DataDir = None) -> None:
    """Print a new one-time sign-in link, such as for a forgotten password."""
    with transaction(data_dir) as connection:
        address = sign_ins.link(connection, accounts.get(connection, name), url or public_url())
    typer.echo(address)


@app.command("list")
def list_people(data_dir: DataDir = None) -> None:
    """List the people who can sign in."""
    with transaction(data_dir) as connection:
        print_accounts(accounts.people(connection))


@app.command()
def remove(name: str, data_dir: DataDir = None) -> None:
    """End a person's access. Their answers stay."""
    with transaction(data_dir) as connection:
        accounts.revoke(connection, name)
