"""Taking in an ONNX file. It becomes a version only once a run has tried it."""

from typing import IO, BinaryIO, cast

from pydantic import BaseModel
from sqlalchemy import select

from kenpin.errors import KenpinError
from kenpin.store import models, runs
from kenpin.store.backend import Backend
from kenpin.store.ids import new_id
from kenpin.store.runs import Run, RunStatus
from kenpin.store.signals import Queue
from kenpin.store.tables import core
from kenpin.store.tables.runs import runs as rows

KIND = "model_upload"
MAX_BYTES = 1_000_000_000

_PICKLES = (b"PK", b"\x80")  # PyTorch's two ways of saving


class Plan(BaseModel):
    """The run's subject is the id that the model will have."""

    name: str
    filename: str
    labels: list[str] | None
    licence: str | None


def start(backend: Backend, project: str, file: IO[bytes], plan: Plan, author_id: str) -> Run:

    if plan.filename.lower().endswith((".pt", ".pth")) or file.read(2).startswith(_PICKLES):
        raise KenpinError(
            "Only ONNX can be uploaded, because PyTorch weights can hold code. Convert them: kenpin models export."
        )
    file.seek(0)
    backend.files.require_room()
    _delete_the_abandoned(backend, project)
    backend.files.put(models.file_key(model_id := new_id()), cast(BinaryIO, file))
    with backend.db.write() as connection:
        return runs.start(connection, project, Queue.METRICS, KIND, plan, author_id=author_id, subject=model_id)


def _delete_the_abandoned(backend: Backend, project: str) -> None:
    """A run that was cancelled, or that crashed, could not delete its own file."""
    ended = rows.c.status.in_([RunStatus.CANCELLED, RunStatus.FAILED]) & rows.c.subject.not_in(select(core.models.c.id))
    with backend.db.read() as connection:
        abandoned = connection.scalars(
            select(rows.c.subject).where(rows.c.project == project, rows.c.kind == KIND, ended)
        ).all()
    for model_id in abandoned:
        backend.files.delete(models.file_key(model_id))
