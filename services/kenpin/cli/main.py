"""The kenpin command. Each subcommand is a module or package beside this one, imported only when it is called."""

import sys
from importlib import import_module

import typer

from kenpin.errors import KenpinError, StorageError

# Each names a module of this package that holds a Typer `app`.
COMMANDS = {
    "serve": "Run the server.",
    "detect": "Find objects in files and folders, with no server.",
    "submit": "Send a folder of photos to a server.",
    "evaluate": "Measure precision and recall against labelled photos.",
    "agreement": "Measure how well annotators agree.",
    "train": "Fine-tune a model on labelled photos.",
    "models": "List, download, optimise and export models.",
    "datasets": "Inspect and convert annotation files.",
    "worker": "Run one service's worker on Celery.",
    "users": "Manage the people who sign in.",
    "keys": "Manage API keys.",
    "migrate": "Create or upgrade the database.",
    "doctor": "Check the settings, the database, the model and the stored files.",
    "health": "Tell a container's health check whether its service is alive.",
    "backup": "Copy the database and the stored files.",
    "restore": "Fill a new installation from a backup.",
}


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    try:
        if name in COMMANDS:
            app = import_module(f"kenpin.cli.{name}").app
            app.pretty_exceptions_enable = False
            app(arguments, prog_name=f"kenpin {name}")
        else:
            _overview()([name, *arguments], prog_name="kenpin")
    except (KenpinError, StorageError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)


def _overview() -> typer.Typer:
    """The list of commands, built without importing any of them."""
    app = typer.Typer(help="Object detection that can say how accurate it is.", add_completion=False)
    for name, summary in COMMANDS.items():
        app.command(name, help=summary)(lambda: None)
    return app
