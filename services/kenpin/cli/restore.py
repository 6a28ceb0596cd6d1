"""`kenpin restore`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from kenpin.cli.backup_output import reporting, summary
from kenpin.cli.wiring import DataDir
from kenpin.settings import Settings, load_settings
from kenpin.store.backend import Backend
from kenpin.store.backup import restoring

app = typer.Typer(add_completion=False)


@app.command()
def restore(
    folder: Annotated[Path, typer.Argument(help="What `kenpin backup` wrote.", show_default=False)],
    data_dir: DataDir = None,
    check: Annotated[bool, typer.Option("--check", help="Only check that the backup is whole.")] = False,
) -> None:
    """Fill a new installation from a backup, on either database. Do this before its server is first started."""
    with reporting("check" if check else "restore") as progress:
        if check:
            manifest = restoring.check(folder, progress)
        else:
            settings = load_settings(data_dir=data_dir)
            _refuse_early(settings)
            manifest = restoring.check(folder, progress)
            backend = Backend.open(settings)
            with closing(backend.db):
                restoring.restore(backend, folder, manifest, progress)
    typer.echo(f"{'The backup is whole' if check else 'Restored'}. {summary(manifest)}", err=True)


def _refuse_early(settings: Settings) -> None:
    """Before the backup is checked, which can take hours, and without making a database."""
    if settings.database_url or (settings.data_dir / "kenpin.db").exists():
        with closing(Backend.open(settings).db) as db, db.read() as connection:
            restoring.require_empty(connection)
