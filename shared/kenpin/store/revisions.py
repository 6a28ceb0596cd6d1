"""The only two ways in which a job gets an outcome: a new revision, or failure."""

import math

from sqlalchemy import Connection, bindparam, func, insert, update

from kenpin.shapes.detections import Detections
from kenpin.store.database import announce
from kenpin.store.ids import now
from kenpin.store.tables.jobs import Decider, Status, detections, jobs, revisions

_ADVANCE = (
    update(jobs)
    .where(jobs.c.id == bindparam("job"))
    .values(revision=func.coalesce(jobs.c.revision, 0) + 1, lease_id=None, error=None)
    .returning(jobs.c.revision)
)
_INSERT_REVISION = insert(revisions)
_INSERT_DETECTIONS = insert(detections)


def append(
    connection: Connection,
    job_id: str,
    found: Detections,
    *,
    final: bool,
    policy_version: int,
    decided_by: Decider = Decider.MODEL,
    author_id: str | None = None,
    note: str | None = None,
) -> int:
    """Add a revision and return its number. The job is `done` if it is final, and otherwise `in_review`.

    A box without a confidence, such as a person's, has the score NaN.
    """
    moment = now()
    state = {"status": Status.DONE if final else Status.IN_REVIEW, "finished_at": moment if final else None}
    number: int = connection.execute(_ADVANCE, {"job": job_id, **state}).scalar_one()
    decision = {"decided_by": decided_by, "author_id": author_id, "final": final, "policy_version": policy_version}
    connection.execute(
        _INSERT_REVISION, {"job_id": job_id, "number": number, "note": note, "created_at": moment, **decision}
    )
    rows = [
        {"job_id": job_id, "revision": number, "position": position, "label": record["label"]}
        | {"confidence": None if math.isnan(record["confidence"]) else record["confidence"]}
        | dict(zip(("x1", "y1", "x2", "y2"), record["box"], strict=True))
        for position, record in enumerate(found.records())
    ]
    if rows:
        connection.execute(_INSERT_DETECTIONS, rows)
    announce(connection, job_id)
    return number


def fail(connection: Connection, job_id: str, error: str) -> None:
    failed = {"status": Status.FAILED, "error": error, "lease_id": None, "finished_at": now()}
    connection.execute(update(jobs).where(jobs.c.id == job_id).values(failed))
    announce(connection, job_id)
