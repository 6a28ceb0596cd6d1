"""Which code serves what. Services are named, not imported, so that each process loads only its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy import Connection, inspect
from sqlalchemy.exc import OperationalError

from kenpin.errors import KenpinError
from kenpin.settings import load_settings
from kenpin.store import projects
from kenpin.store.backend import Backend
from kenpin.store.signals import Queue
from kenpin.vision.cores import affordable_workers

HTTP_SERVICES = {
    "gateway": "kenpin.gateway.service:SERVICE",
    "review": "kenpin.review.service:SERVICE",
}
HANDLERS = {
    Queue.INFERENCE: "kenpin.inference.handler:Inference",
    Queue.METRICS: "kenpin.metrics.handler:Metrics",
    Queue.DELIVERY: "kenpin.delivery.handler:Delivery",
    Queue.TRAINING: "kenpin.training.handler:Training",
}

DataDir = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where the database and the photos are kept.", show_default="./kenpin-data"),
]


def process_count(queue: Queue, backend: Backend) -> int:
    if queue != Queue.INFERENCE:
        return 1
    if backend.settings.inference_workers is not None:
        return backend.settings.inference_workers
    with backend.db.read() as connection:
        model = projects.get(connection, projects.DEFAULT).model
    return affordable_workers(backend.files.path(model.file_key))


@contextmanager
def reaching_the_database() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise KenpinError(f"Cannot use the database: {error.orig}") from error


@contextmanager
def transaction(data_dir: Path | None) -> Iterator[Connection]:
    """One transaction on a server's database, for the commands that manage it."""
    settings = load_settings(data_dir=data_dir)
    missing = KenpinError("There is no Kenpin database yet. Run `kenpin serve` first, or name its --data-dir.")
    if not settings.database_url and not (settings.data_dir / "kenpin.db").exists():
        raise missing
    with reaching_the_database(), Backend.open(settings).db.write() as connection:
        if not inspect(connection).has_table("accounts"):
            raise missing
        yield connection


def public_url() -> str:
    """Where the server is taken to be by a command that is not the server."""
    return load_settings().public_url or "http://127.0.0.1:8000"
