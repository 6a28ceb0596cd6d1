"""The only two ways in which a job gets an outcome: a new revision, or failure.

Each emits its event and keeps the counts, unless the photo was sent only to be labelled.
"""

import math
from collections import Counter

from sqlalchemy import Connection, bindparam, insert, select, update

from kenpin.shapes.detections import DetectionRecord, Detections
from kenpin.store import batches, events, tallies
from kenpin.store.database import announce
from kenpin.store.events import Kind
from kenpin.store.ids import now
from kenpin.store.tables.jobs import Decider, Status, detections, jobs, revisions
from kenpin.store.tallies import Contribution

_this_job = jobs.c.id == bindparam("job")
_UPDATE = (
    update(jobs)
    .where(_this_job)
    .returning(*jobs.c["project", "source", "reference", "batch_id", "revision", "labelling"])
)
_UPDATE_IF_UNANSWERED = _UPDATE.where(jobs.c.revision.is_(None))
_LOCK = select(jobs).where(_this_job).with_for_update(key_share=True)
_LABELS = select(detections.c.revision, detections.c.label).where(detections.c.job_id == bindparam("job"))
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

    A box without a confidence, such as a person's, has the score NaN. A final revision of a job that was done
    is announced as a correction. A failed job comes back to life.
    """
    moment, records = now(), found.records()
    counts = model_counts = Counter(record["label"] for record in records)
    kind, data = Kind.FINAL if final else Kind.PROVISIONAL, {}
    state = {"job": job_id, "lease_id": None, "error": None, "finished_at": moment if final else None}
    state["status"] = Status.DONE if final else Status.IN_REVIEW

    job = connection.execute(_UPDATE_IF_UNANSWERED, state | {"revision": 1}).first()
    if job is None:
        number, before = withdraw(connection, job_id)
        job = connection.execute(_UPDATE, state | {"revision": number + 1}).one()
        model_counts = before.model_counts
        if final and before.final:
            kind, data = Kind.CORRECTION, {"previous_counts": dict(sorted(before.counts.items()))}

    decision = {"decided_by": decided_by, "author_id": author_id, "final": final, "policy_version": policy_version}
    connection.execute(
        _INSERT_REVISION, {"job_id": job_id, "number": job.revision, "note": note, "created_at": moment, **decision}
    )
    _insert_detections(connection, job_id, job.revision, records)
    if not job.labelling:
        tallies.add(
            connection, Contribution(job_id, job.project, job.source, job.reference, model_counts, counts, final)
        )
        events.emit(connection, job.project, kind, data, job_id=job_id, revision=job.revision)
    if final and job.batch_id:
        batches.finish_if_settled(connection, job.batch_id)
    announce(connection, job_id)
    return int(job.revision)


def fail(connection: Connection, job_id: str, error: str) -> None:
    """End a job without a result, as for an image that a reviewer finds unusable. Its objects no longer count."""
    withdraw(connection, job_id)
    outcome = {"error": error, "finished_at": now()}
    job = connection.execute(_UPDATE, {"job": job_id, "status": Status.FAILED, "lease_id": None, **outcome}).one()
    if not job.labelling:
        events.emit(connection, job.project, Kind.FAILURE, outcome, job_id=job_id, revision=job.revision)
    if job.batch_id:
        batches.finish_if_settled(connection, job.batch_id)
    announce(connection, job_id)


def withdraw(connection: Connection, job_id: str) -> tuple[int, Contribution]:
    """Lock a job and take it out of the totals, before it is changed or deleted. Gives its revision and share."""
    job = connection.execute(_LOCK, {"job": job_id}).one()
    labels = connection.execute(_LABELS, {"job": job_id}).all()
    model_counts, counts = (Counter(row.label for row in labels if row.revision == each) for each in (1, job.revision))
    share = Contribution(
        job_id, job.project, job.source, job.reference, model_counts, counts, job.status == Status.DONE
    )
    if job.status in (Status.IN_REVIEW, Status.DONE) and not job.labelling:
        tallies.add(connection, share, sign=-1)
    return job.revision or 0, share


def _insert_detections(connection: Connection, job_id: str, number: int, records: list[DetectionRecord]) -> None:
    rows = [
        {"job_id": job_id, "revision": number, "position": position, "label": record["label"]}
        | {"confidence": None if math.isnan(record["confidence"]) else record["confidence"]}
        | dict(zip(("x1", "y1", "x2", "y2"), record["box"], strict=True))
        for position, record in enumerate(records)
    ]
    if rows:
        connection.execute(_INSERT_DETECTIONS, rows)
