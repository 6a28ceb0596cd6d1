"""`kenpin worker`"""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from typing import Annotated

import typer
from sqlalchemy.exc import DBAPIError

from kenpin.cli.wiring import HANDLERS, DataDir, process_count
from kenpin.errors import KenpinError, NotFoundError
from kenpin.settings import Settings, load_settings
from kenpin.store import projects
from kenpin.store.backend import Backend
from kenpin.store.signals import Queue
from kenpin.tasks.distributed import run_worker

app = typer.Typer(add_completion=False)


@app.command()
def worker(
    name: Annotated[Queue, typer.Argument(help="The service.")],
    processes: Annotated[int | None, typer.Option(min=1, show_default="one per core for inference, else 1")] = None,
    data_dir: DataDir = None,
) -> None:
    """Run one service's worker on Celery. It needs KENPIN_DATABASE_URL, KENPIN_REDIS_URL and the gateway's files."""
    settings = load_settings(data_dir=data_dir)
    if settings.redis_url is None:
        raise KenpinError("A worker needs KENPIN_REDIS_URL and KENPIN_DATABASE_URL. `kenpin serve` runs its own.")
    if name == Queue.TRAINING:
        from kenpin.training.fitting import require_extra

        require_extra()
    backend = Backend.open(settings)
    with closing(backend.db):
        _wait_for_set_up(backend)
    # Counting reads the model's file. In a child, because Celery forks, and a process that has used S3 must not.
    with ProcessPoolExecutor(1) as child:
        processes = processes or child.submit(_process_count, name, settings).result() or 1
    run_worker(name, HANDLERS[name], settings, settings.redis_url.get_secret_value(), processes)


def _process_count(queue: Queue, settings: Settings) -> int:
    return process_count(queue, Backend.open(settings))


def _wait_for_set_up(backend: Backend) -> None:
    """Services may start in any order."""
    while True:
        try:
            with backend.db.read() as connection:
                projects.get(connection, projects.DEFAULT)
            return
        except (DBAPIError, NotFoundError) as error:
            cause = str(getattr(error, "orig", error)).splitlines()[0]
            typer.echo(f"Waiting for `kenpin serve` or `kenpin migrate` to set up the database: {cause}", err=True)
            time.sleep(2)
