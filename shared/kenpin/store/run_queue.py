"""The runs as their workers see them. Each change names the worker's lease, and does nothing once that is lost."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, update

from kenpin.store import events, leases
from kenpin.store.database import ring
from kenpin.store.ids import now
from kenpin.store.runs import Progress, Run, get
from kenpin.store.signals import Queue
from kenpin.store.tables.runs import RunStatus, runs

MAX_ATTEMPTS = 3

_TOLD = {"id", "kind", "subject", "status", "error", "result", "files"}


def is_waiting(connection: Connection, queue: Queue) -> bool:
    return connection.scalar(select(runs.c.id).where(_in(queue, RunStatus.QUEUED)).limit(1)) is not None


def claim(connection: Connection, queue: Queue, lease_id: str) -> Run | None:
    """Commit this before the work starts, so that a run that kills its worker has used up an attempt."""
    oldest = select(runs.c.id).where(_in(queue, RunStatus.QUEUED)).order_by(runs.c.id).limit(1)
    run_id = connection.scalar(
        update(runs)
        .where(runs.c.id == oldest.with_for_update(skip_locked=True).scalar_subquery())
        .values(status=RunStatus.RUNNING, lease_id=lease_id, attempts=runs.c.attempts + 1, started_at=now())
        .returning(runs.c.id)
    )
    return get(connection, run_id) if run_id else None


def is_wanted(connection: Connection, run_id: str, lease_id: str) -> bool:
    """Whether to go on: the run is still this worker's, and nobody has cancelled it."""
    return connection.scalar(select(runs.c.id).where(_held(run_id, lease_id), ~runs.c.cancel_requested)) is not None


def show(connection: Connection, run_id: str, lease_id: str, progress: Progress) -> None:
    connection.execute(update(runs).where(_held(run_id, lease_id)).values(progress=progress.model_dump()))


def succeed(connection: Connection, run_id: str, lease_id: str, result: dict[str, Any], files: Sequence[str]) -> None:
    _end(connection, run_id, lease_id, status=RunStatus.DONE, result=result, files=list(files))


def fail(connection: Connection, run_id: str, lease_id: str, error: str) -> None:
    storable = error.encode(errors="replace").decode().replace("\0", "")
    _end(connection, run_id, lease_id, status=RunStatus.FAILED, error=storable)


def interrupt(connection: Connection, run_id: str, lease_id: str) -> None:
    """After a run stopped half-way: it is cancelled if that was asked, and otherwise tried again, up to a limit."""
    run = connection.execute(select(runs).where(_held(run_id, lease_id)).with_for_update()).first()
    if run is None:
        return
    if run.cancel_requested:
        _end(connection, run_id, lease_id, status=RunStatus.CANCELLED)
    elif run.attempts >= MAX_ATTEMPTS:
        cause = f"Its worker crashed or was stopped {run.attempts} times. It may have run out of memory."
        fail(connection, run_id, lease_id, cause)
    else:
        again = {"status": RunStatus.QUEUED, "lease_id": None, "progress": None}
        connection.execute(update(runs).where(runs.c.id == run_id).values(again))
        ring(connection, Queue(run.queue))


def abandoned(connection: Connection, queue: Queue) -> list[tuple[str, str]]:
    """The id and lease of each run whose worker is gone."""
    lost = select(runs.c.id, runs.c.lease_id).where(_in(queue, RunStatus.RUNNING), leases.is_lost(runs.c.lease_id))
    return [(run_id, lease_id) for run_id, lease_id in connection.execute(lost)]


def _end(connection: Connection, run_id: str, lease_id: str, **outcome: object) -> None:
    ended = update(runs).where(_held(run_id, lease_id)).values(lease_id=None, progress=None, finished_at=now())
    if connection.scalar(ended.values(outcome).returning(runs.c.is_report)):
        run = get(connection, run_id)
        if run.status != RunStatus.CANCELLED:
            told = run.model_dump(include=_TOLD) | {"url": f"/v1/runs/{run.id}"}
            events.emit(connection, run.project, events.Kind.REPORT_FINISHED, told)


def _in(queue: Queue, status: RunStatus) -> ColumnElement[bool]:
    return runs.c.finished_at.is_(None) & (runs.c.queue == queue) & (runs.c.status == status)


def _held(run_id: str, lease_id: str) -> ColumnElement[bool]:
    return (runs.c.id == run_id) & (runs.c.lease_id == lease_id)
