"""`kenpin keys`"""

from typing import Annotated

import typer

from kenpin.cli.accounts import NewName, Projects, print_accounts
from kenpin.cli.wiring import DataDir, transaction
from kenpin.store import accounts
from kenpin.store.tables.core import Role

app = typer.Typer(help="Manage API keys.", add_completion=False, no_args_is_help=True)


@app.command()
def create(
    name: NewName,
    role: Annotated[Role, typer.Option()] = Role.CLIENT,
    project: Projects = None,
    data_dir: DataDir = None,
) -> None:
    """Print a new key. Only its hash is kept."""
    key = accounts.new_key()
    with transaction(data_dir) as connection:
        accounts.create(connection, name, role, project or None, is_person=False, key=key)
    typer.echo(key)


@app.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """List the keys in force."""
    with transaction(data_dir) as connection:
        print_accounts(accounts.keys(connection))


@app.command()
def revoke(name: str, data_dir: DataDir = None) -> None:
    """Refuse a key from now on."""
    with transaction(data_dir) as connection:
        accounts.revoke_key(connection, name)
