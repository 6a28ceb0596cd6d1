"""What the review tables hold about each audit."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, select

from kenpin.shapes.detections import Detections
from kenpin.store.projects import Project
from kenpin.store.review_results import as_detections, standing_answers
from kenpin.store.tables.jobs import Status, jobs
from kenpin.store.tables.reviews import Kind, State, answers, reviews


@dataclass(frozen=True, slots=True)
class Audit:
    """A job drawn for audit. Its probability and draw are with its prediction."""

    job_id: str
    state: State
    prior_revision: int | None  # what was delivered; None while people have yet to decide the job
    auditor: str | None
    answer: Detections | None  # None unless somebody audited it and found the image usable
    first_answer: Detections | None  # the first by any person: it scores the model even if nobody else could audit
    unusable: bool  # a person found the image so


def audits(connection: Connection, project: Project, *conditions: ColumnElement[bool]) -> list[Audit]:
    """Every job drawn for audit, answered or not, the oldest first."""
    audit = reviews.alias("audit")
    drawn = (
        select(*audit.c["job_id", "state", "prior_revision"], jobs.c.status)
        .join(jobs, jobs.c.id == audit.c.job_id)
        .where(audit.c.project == project.name, audit.c.kind == Kind.AUDIT, *conditions)
    )
    job_ids = drawn.with_only_columns(audit.c.job_id).correlate(None)
    first: dict[str, Detections] = {}
    auditors, audited = {}, {}
    for row in connection.execute(standing_answers.where(reviews.c.job_id.in_(job_ids)).order_by(answers.c.id)):
        found = None if row.objects is None else as_detections(row.objects)
        if found is not None:
            first.setdefault(row.job_id, found)
        if row.kind == Kind.AUDIT:
            auditors[row.job_id], audited[row.job_id] = row.author, found
    return [
        Audit(
            row.job_id,
            State(row.state),
            row.prior_revision,
            auditors.get(row.job_id),
            audited.get(row.job_id),
            first.get(row.job_id),
            unusable=row.status == Status.FAILED,
        )
        for row in connection.execute(drawn.order_by(audit.c.job_id))
    ]
