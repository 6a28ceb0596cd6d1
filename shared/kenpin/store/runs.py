"""Starting, reading and cancelling runs. `kenpin.tasks.runs` carries them out."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, delete, insert, select, update

from kenpin.errors import ConflictError, NotFoundError
from kenpin.store import trash
from kenpin.store.backend import Backend
from kenpin.store.database import ring
from kenpin.store.ids import new_id, now
from kenpin.store.signals import Queue
from kenpin.store.tables.core import accounts
from kenpin.store.tables.runs import RunStatus as RunStatus
from kenpin.store.tables.runs import runs


class Progress(BaseModel):
    stage: str = Field(examples=["Running the model"])
    done: int | None = None
    total: int | None = Field(None, description="Null for a stage that cannot be counted.")
    seconds_left: float | None = Field(None, description="In this stage, at its pace so far.")


class Run(BaseModel, from_attributes=True):
    id: str
    project: str
    kind: str = Field(examples=["evaluation"])
    subject: str | None = Field(description="The id of what it is about, such as a data set.")
    parameters: dict[str, Any]
    status: RunStatus
    progress: Progress | None = Field(description="Only while it runs.")
    attempts: int
    cancel_requested: bool
    error: str | None = Field(description="Why it failed.")
    result: dict[str, Any] | None = Field(description="A summary. The whole report is among `files`.")
    files: list[str] = Field(description="Names for `/v1/runs/{run_id}/files/{file_name}`.", examples=[["report.html"]])
    author_id: str | None
    author: str | None = Field(description="Who started it. Null: Kenpin itself.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


_ALL = select(runs, accounts.c.name.label("author")).outerjoin(accounts, accounts.c.id == runs.c.author_id)


def file_key(run_id: str, name: str) -> str:
    return f"runs/{run_id}/{name}"


def start(
    connection: Connection,
    project: str,
    queue: Queue,
    kind: str,
    parameters: BaseModel | Mapping[str, Any],
    *,
    author_id: str | None,
    subject: str | None = None,
    is_report: bool = False,
) -> Run:
    """Queue a run of the module `kinds/KIND.py` of the queue's service. When a report ends, webhooks hear of it."""
    run_id = new_id()
    what = {"kind": kind, "subject": subject, "parameters": to_jsonable_python(parameters), "is_report": is_report}
    state = {"status": RunStatus.QUEUED, "attempts": 0, "cancel_requested": False, "files": [], "created_at": now()}
    connection.execute(
        insert(runs), {"id": run_id, "project": project, "queue": queue, "author_id": author_id} | what | state
    )
    ring(connection, queue)
    return get(connection, run_id)


def get(connection: Connection, run_id: str, kind: str | None = None) -> Run:
    row = connection.execute(_ALL.where(runs.c.id == run_id)).first()
    if row is None or kind not in (None, row.kind):
        raise NotFoundError(f"There is no {kind or 'run'} '{run_id}'.")
    return Run.model_validate(row)


def newest_first(
    connection: Connection,
    project: str,
    kind: str | None = None,
    *,
    subject: str | None = None,
    status: RunStatus | None = None,
    before: str | None = None,
    limit: int = 50,
) -> list[Run]:
    wanted = {"project": project, "kind": kind, "subject": subject, "status": status}
    found = _ALL.where(*(runs.c[name] == value for name, value in wanted.items() if value is not None))
    found = found.where(runs.c.id < before) if before else found
    return [Run.model_validate(row) for row in connection.execute(found.order_by(runs.c.id.desc()).limit(limit))]


def cancel(connection: Connection, run_id: str) -> Run:
    """A run that waits ends at once, and one that has begun within a second or so."""
    unfinished = update(runs).where(runs.c.id == run_id, runs.c.finished_at.is_(None))
    connection.execute(unfinished.values(cancel_requested=True))
    waiting = unfinished.where(runs.c.status == RunStatus.QUEUED)
    connection.execute(waiting.values(status=RunStatus.CANCELLED, finished_at=now()))
    run = get(connection, run_id)
    if run.status in (RunStatus.DONE, RunStatus.FAILED):
        raise ConflictError("It has ended already.")
    return run


def remove(backend: Backend, run: Run) -> None:
    """Delete a run that has ended, and its files."""
    if run.finished_at is None:
        raise ConflictError("It has not ended. Cancel it first.")
    with backend.db.write() as connection:
        connection.execute(delete(runs).where(runs.c.id == run.id))
        trash.discard(connection, (file_key(run.id, name) for name in run.files))
    trash.empty(backend)
