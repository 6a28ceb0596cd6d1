"""`kenpin backup`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from kenpin.cli.backup_output import reporting, summary
from kenpin.cli.wiring import DataDir
from kenpin.errors import KenpinError
from kenpin.settings import load_settings
from kenpin.store.backend import Backend
from kenpin.store.backup.making import back_up

PHOTOS_LOST = 3  # the exit status

app = typer.Typer(add_completion=False)


@app.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.", show_default=False)], data_dir: DataDir = None
) -> None:
    """Copy the database and the stored files as they are at one moment. The server may keep running."""
    settings = load_settings(data_dir=data_dir)
    if not settings.database_url and not (settings.data_dir / "kenpin.db").exists():
        raise KenpinError(f"There is no Kenpin database in {settings.data_dir}. Name the server's --data-dir.")
    backend = Backend.open(settings)
    with closing(backend.db), reporting("backup") as progress:
        manifest, faults = back_up(backend, folder, progress)
    typer.echo(f"Backed up to {folder}. {summary(manifest)}", err=True)
    if faults.count:
        typer.echo(
            f"Warning: photos that the server has lost or changed: {faults.count:,}. {faults.first}. "
            "All else is in this backup. Keep the older ones, and run `kenpin doctor --deep`.",
            err=True,
        )
        raise typer.Exit(PHOTOS_LOST)
