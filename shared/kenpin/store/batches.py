"""Batches: their progress, and the moment at which each is finished."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, bindparam, func, literal, null, select, union_all, update

from kenpin.errors import ConflictError, NotFoundError
from kenpin.store import events
from kenpin.store.database import upsert
from kenpin.store.ids import new_id, now
from kenpin.store.tables.batches import batches, refused_files
from kenpin.store.tables.jobs import Status, jobs


class Progress(BaseModel):
    """How many of a batch's files are in each state."""

    queued: int = 0
    running: int = 0
    in_review: int = 0
    done: int = 0
    failed: int = 0
    refused: int = Field(0, description="Files that are not usable images, and so have no job.")


class Batch(BaseModel):
    id: str
    status: Literal["open", "processing", "finished"] = Field(
        description="`open` takes more files. `finished`: it is closed, and each job is done or has failed."
    )
    project: str = Field(examples=["default"])
    name: str | None = Field(examples=["morning-shift"])
    reference: str | None = Field(examples=["PO-1182"])
    source: str | None = Field(examples=["dock-3"])
    total: int = Field(description="The number of files.")
    progress: Progress
    created_at: datetime
    finished_at: datetime | None


class BatchFile(BaseModel):
    id: str = Field(description="The job's id, unless the file was refused.")
    filename: str | None = Field(examples=["pallet-7.jpg"])
    sha256: str | None
    status: Status | Literal["refused"]
    job_id: str | None
    error: str | None = Field(description="Why the file was refused, or its job failed.")


_LOCK = select(batches).where(batches.c.id == bindparam("batch")).with_for_update(key_share=True)
# Jobs are done oldest first, so from the newest end the search stops at once.
_UNSETTLED = (
    select(jobs.c.id)
    .where(jobs.c.batch_id == bindparam("batch"), jobs.c.status.not_in([Status.DONE, Status.FAILED]))
    .order_by(jobs.c.id.desc())
    .limit(1)
)
IS_FOR_LABELLING = func.coalesce(
    select(jobs.c.labelling).where(jobs.c.batch_id == batches.c.id).limit(1).scalar_subquery(), False
)


def create(
    connection: Connection, project: str, idempotency_key: str | None, fingerprint: str, **texts: str | None
) -> Batch:
    """A new open batch, or the one that the same request made before."""
    batch_id = new_id()
    row = {"id": batch_id, "project": project, "idempotency_key": idempotency_key, "fingerprint": fingerprint}
    connection.execute(upsert(connection, batches).values(**row, **texts, created_at=now()).on_conflict_do_nothing())
    if idempotency_key is not None:
        same_key = select(batches).where(batches.c.project == project, batches.c.idempotency_key == idempotency_key)
        first = connection.execute(same_key).one()
        if first.fingerprint != fingerprint:
            raise ConflictError(f"This Idempotency-Key was used for batch {first.id}, which has other files or fields.")
        batch_id = first.id
    return get(connection, batch_id)


def refuse(connection: Connection, batch_id: str, key: str, **file: str | None) -> None:
    refused = upsert(connection, refused_files).values(id=new_id(), batch_id=batch_id, key=key, **file)
    connection.execute(refused.on_conflict_do_nothing())


def close(connection: Connection, batch_id: str) -> None:
    still_open = update(batches).where(batches.c.id == batch_id, batches.c.closed_at.is_(None))
    connection.execute(still_open.values(closed_at=now()))
    finish_if_settled(connection, batch_id)


def finish_if_settled(connection: Connection, batch_id: str) -> None:
    """The lock makes the last jobs take turns, so the very last sees all others settled and alone tells of it."""
    batch = connection.execute(_LOCK, {"batch": batch_id}).first()
    if batch and batch.closed_at and not batch.finished_at and not connection.scalar(_UNSETTLED, {"batch": batch_id}):
        connection.execute(update(batches).where(batches.c.id == batch_id).values(finished_at=now()))
        if not connection.scalar(select(IS_FOR_LABELLING).select_from(batches).where(batches.c.id == batch_id)):
            events.emit(connection, batch.project, events.Kind.BATCH_FINISHED, get(connection, batch_id))


def get(connection: Connection, batch_id: str) -> Batch:
    found = newest_first(connection, [batches.c.id == batch_id], 1)
    if not found:
        raise NotFoundError(f"There is no batch '{batch_id}'.")
    return found[0]


def newest_first(connection: Connection, conditions: Sequence[ColumnElement[bool]], limit: int) -> list[Batch]:
    rows = connection.execute(select(batches).where(*conditions).order_by(batches.c.id.desc()).limit(limit)).all()
    ids = [row.id for row in rows]
    accepted = select(jobs.c.batch_id, jobs.c.status, func.count()).where(jobs.c.batch_id.in_(ids))
    refused = select(refused_files.c.batch_id, literal("refused"), func.count()).where(
        refused_files.c.batch_id.in_(ids)
    )
    states = union_all(accepted.group_by(jobs.c.batch_id, jobs.c.status), refused.group_by(refused_files.c.batch_id))
    progress: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for batch_id, status, number in connection.execute(states):
        progress[batch_id][status] = number
    return [
        Batch.model_validate(
            row._asdict()
            | {"status": "finished" if row.finished_at else "processing" if row.closed_at else "open"}
            | {"progress": progress[row.id], "total": progress[row.id].total()}
        )
        for row in rows
    ]


def files(connection: Connection, batch_id: str, status: str | None, after: str, limit: int) -> list[BatchFile]:
    """In the order in which they were taken in."""
    accepted = select(*jobs.c["id", "filename", "sha256", "error", "status"], jobs.c.id.label("job_id"))
    refused = select(*refused_files.c["id", "filename", "sha256", "error"], literal("refused"), null())
    both = union_all(
        accepted.where(jobs.c.batch_id == batch_id), refused.where(refused_files.c.batch_id == batch_id)
    ).subquery()
    wanted = select(both).where(both.c.id > after).order_by(both.c.id).limit(limit)
    found = connection.execute(wanted.where(both.c.status == status) if status else wanted)
    return [BatchFile.model_validate(row._asdict()) for row in found]
