"""`kenpin doctor`"""

from collections.abc import Iterator
from contextlib import closing
from typing import Annotated

import typer

from kenpin.cli import doctor_checks as checks
from kenpin.cli.doctor_checks import Finding, Level
from kenpin.cli.doctor_files import stored_files
from kenpin.cli.wiring import DataDir
from kenpin.errors import KenpinError
from kenpin.settings import load_settings
from kenpin.store.backend import Backend

app = typer.Typer(add_completion=False)

_COLOURS = {Level.OK: "green", Level.NOTE: "yellow", Level.FAULT: "red"}


@app.command()
def doctor(
    data_dir: DataDir = None,
    deep: Annotated[bool, typer.Option("--deep", help="Also read every photo and compare its checksum.")] = False,
) -> None:
    """Check the settings, the database, the models and the stored files, and say how to mend each fault.

    It changes nothing, and can run beside the server. The exit status is 1 if there is a fault.
    """
    faults = 0
    for finding in _examine(data_dir, deep):
        typer.echo(f"{typer.style(f'{finding.level:<6}', _COLOURS[finding.level])}{finding.topic:<10}{finding.text}")
        if finding.cure:
            typer.echo(f"{'':<16}{finding.cure}")
        faults += finding.level == Level.FAULT
    raise typer.Exit(1 if faults else 0)


def _examine(data_dir: DataDir, deep: bool) -> Iterator[Finding]:
    try:
        settings = load_settings(data_dir=data_dir)
        yield from checks.settings(settings)
        if not settings.database_url and not (settings.data_dir / "kenpin.db").exists():
            cure = "Run `kenpin serve` to make one, or name the server's --data-dir."
            yield Finding(Level.FAULT, "database", f"There is none in {settings.data_dir.resolve()}.", cure)
            return
        backend = Backend.open(settings)
    except KenpinError as error:
        yield Finding(Level.FAULT, "settings", str(error), "Correct it: docs/settings.md describes each setting.")
        return
    with closing(backend.db):
        yield (database := checks.database(backend, deep))
        yield from checks.redis(backend)
        yield from checks.storage(backend)
        if database.level == Level.FAULT:
            return
        yield from checks.workers(backend)
        try:
            yield from checks.models_in_use(backend)
            yield from stored_files(backend, deep)
        except OSError as error:
            yield Finding(Level.FAULT, "files", str(error), "Mend the storage, and run this again.")
