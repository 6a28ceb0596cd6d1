"""`kenpin migrate`"""

import typer

from kenpin.cli.options import Labels, Model
from kenpin.cli.set_up import set_up
from kenpin.cli.wiring import DataDir
from kenpin.settings import load_settings
from kenpin.store.backend import Backend

app = typer.Typer(add_completion=False)


@app.command()
def migrate(data_dir: DataDir = None, model: Model = None, labels: Labels = None) -> None:
    """Create or upgrade the database and fetch the model. `kenpin serve` does the same when it starts."""
    settings = load_settings(data_dir=data_dir, model=model, model_labels=labels)
    set_up(Backend.open(settings), url=None)  # A link would stay valid in a container's log.
    typer.echo("The database is up to date.", err=True)
