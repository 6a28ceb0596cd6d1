"""`kenpin worker`"""

from typing import Annotated

import typer

from kenpin.cli.wiring import HANDLERS, DataDir, process_count
from kenpin.settings import load_settings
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
    run_worker(name, HANDLERS[name], settings, processes or process_count(name, settings) or 1)
