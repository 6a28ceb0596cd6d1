"""Reading jobs."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, exists, select

from kenpin.errors import NotFoundError
from kenpin.store.ids import first_id_at
from kenpin.store.job_views import Job, Result
from kenpin.store.tables.base import constant
from kenpin.store.tables.core import accounts, models
from kenpin.store.tables.jobs import Status, detections, jobs, predictions, revisions


class JobFilter(BaseModel):
    project: str | None = None
    status: Status | None = None
    reference: str | None = None
    source: str | None = None
    batch_id: str | None = None
    label: str | None = Field(None, description="Jobs whose newest result has this label.")
    since: datetime | None = Field(None, description="Jobs sent at or after this time. UTC unless it names a zone.")
    until: datetime | None = Field(None, description="Jobs sent before this time.")

    def conditions(self) -> list[ColumnElement[bool]]:
        exact = self.model_dump(include={"project", "status", "reference", "source", "batch_id"}, exclude_none=True)
        conditions = [jobs.c[name] == value for name, value in exact.items()]
        if self.status not in (None, Status.DONE):
            conditions.append(jobs.c.status != constant(Status.DONE))  # lets the index of unsettled jobs serve
        if self.label is not None:
            newest = (detections.c.job_id == jobs.c.id) & (detections.c.revision == jobs.c.revision)
            conditions.append(exists().where(newest, detections.c.label == self.label))
        if self.since:
            conditions.append(jobs.c.id >= first_id_at(self.since))
        if self.until:
            conditions.append(jobs.c.id < first_id_at(self.until))
        return conditions


def _with_revision(which: ColumnElement[bool] | bool) -> Select[*tuple[Any, ...]]:
    return (
        select(
            jobs,
            *revisions.c["number", "final", "decided_by", "policy_version", "note"],
            revisions.c.created_at.label("decided_at"),
            accounts.c.name.label("author"),
            *predictions.c["model_id", "engine", "precision", "capped", "reasons"],
            models.c.name.label("model_name"),
            models.c.sha256.label("model_sha256"),
        )
        .select_from(jobs)
        .outerjoin(revisions, (revisions.c.job_id == jobs.c.id) & which)
        .outerjoin(accounts, accounts.c.id == revisions.c.author_id)
        .outerjoin(predictions, predictions.c.job_id == jobs.c.id)
        .outerjoin(models, models.c.id == predictions.c.model_id)
    )


# A job that a reviewer found unusable has failed, and its earlier boxes must not pass for a result.
_NEWEST = _with_revision((revisions.c.number == jobs.c.revision) & (jobs.c.status != constant(Status.FAILED)))
_ONE = _NEWEST.where(jobs.c.id == bindparam("job"))
_HISTORY = _with_revision(True).where(jobs.c.id == bindparam("job")).order_by(revisions.c.number)
_detections = select(detections).order_by(*detections.primary_key)
_DETECTIONS_OF_ONE = _detections.where(detections.c.job_id == bindparam("job"))
_DETECTIONS_OF_MANY = _detections.where(detections.c.job_id.in_(bindparam("jobs", expanding=True)))


def get(connection: Connection, job_id: str) -> Job:
    found = _jobs(connection, connection.execute(_ONE, {"job": job_id}).all())
    if not found:
        raise NotFoundError(f"There is no job '{job_id}'.")
    return found[0]


def history(connection: Connection, job_id: str) -> list[Result]:
    """Every revision, the model's first."""
    rows = connection.execute(_HISTORY, {"job": job_id}).all()
    return [job.result for job in _jobs(connection, rows) if job.result]


def newest_first(connection: Connection, conditions: Sequence[ColumnElement[bool]], limit: int) -> list[Job]:
    return _jobs(
        connection, connection.execute(_NEWEST.where(*conditions).order_by(jobs.c.id.desc()).limit(limit)).all()
    )


def _jobs(connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]]) -> list[Job]:
    found = defaultdict(list)
    if answered := [row.id for row in rows if row.number]:
        query = _DETECTIONS_OF_ONE if len(answered) == 1 else _DETECTIONS_OF_MANY  # A list is slow to expand.
        stored = connection.execute(query, {"job": answered[0], "jobs": answered}).all()
        for job_id, number, _, label, confidence, *box in stored:
            found[job_id, number].append({"label": label, "confidence": confidence, "box": box})
    return [_job(row._asdict(), found[row.id, row.number]) for row in rows]


def _job(row: dict[str, Any], found: list[dict[str, Any]]) -> Job:
    model = row | {"id": row["model_id"], "name": row["model_name"], "sha256": row["model_sha256"]}
    revision = {"revision": row["number"], "created_at": row["decided_at"], "review_reasons": row["reasons"]}
    result = row | revision | {"model": model, "detections": found} if row["number"] else None
    return Job.model_validate(row | {"result": result})
