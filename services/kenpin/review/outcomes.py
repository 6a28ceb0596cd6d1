"""What people's decisions do to a job and to its audit. The caller has locked the job."""

from typing import Any

from sqlalchemy import Connection, Row, bindparam, select, update

from kenpin.errors import ConflictError
from kenpin.shapes.detections import Detections
from kenpin.store import review_results, revisions
from kenpin.store.ids import now
from kenpin.store.projects import Project
from kenpin.store.review_opening import UNCLAIMED, deadline_from_now
from kenpin.store.tables.jobs import Decider, Status
from kenpin.store.tables.jobs import revisions as revision_rows
from kenpin.store.tables.reviews import Kind, State, reviews

UNUSABLE = "A person found the image unusable"
UNREVIEWED = "Unreviewed: the deadline passed before people had decided."
UNDONE = "An answer was undone, so the result before it stands again."

LockedJob = Row[Any]

_audit = (reviews.c.job_id == bindparam("job")) & (reviews.c.kind == Kind.AUDIT)
_CHANGE_AUDIT = update(reviews).where(_audit, reviews.c.state != State.ANSWERED, reviews.c.state != State.EXPIRED)


def decide(
    connection: Connection,
    job: LockedJob,
    project: Project,
    found: Detections | None,
    decider: Decider,
    author_id: str,
    note: str | None,
) -> int | None:
    """Make a person's answer the final revision, and return its number. With None, the image is unusable."""
    if found is None:
        revisions.fail(connection, job.id, f"{UNUSABLE}: {note}" if note else f"{UNUSABLE}.")
        connection.execute(_CHANGE_AUDIT, {"job": job.id, "state": State.CANCELLED, "closed_at": now(), **UNCLAIMED})
        return None
    number = deliver(connection, job, project, found, decider, author_id, note)
    _open_audit(connection, job, project, number, author_id)
    return number


def deliver(
    connection: Connection,
    job: LockedJob,
    project: Project,
    found: Detections,
    decider: Decider,
    author_id: str,
    note: str | None,
) -> int:
    """Give the caller a person's answer, and leave the audit waiting."""
    signed: dict[str, Any] = {"decided_by": decider, "author_id": author_id, "note": note}
    return revisions.append(connection, job.id, found, final=True, policy_version=project.policy_version, **signed)


def stop_waiting(connection: Connection, job: LockedJob, project: Project) -> None:
    """No decision will come. The result stands and can be audited; the model's, if the caller still waits."""
    number = job.revision
    if job.status == Status.IN_REVIEW:
        found, version = review_results.revision_of(connection, job.id, 1), _revision(connection, job, 1).policy_version
        number = revisions.append(connection, job.id, found, final=True, policy_version=version, note=UNREVIEWED)
    if job.status in (Status.IN_REVIEW, Status.DONE):
        _open_audit(connection, job, project, number, author_of(connection, job, number))


def restore(connection: Connection, job: LockedJob, number: int) -> None:
    """Take a decision back by repeating the revision that stood before it."""
    before = _revision(connection, job, number)
    as_before = {name: getattr(before, name) for name in ("final", "policy_version", "decided_by", "author_id")}
    revisions.append(
        connection, job.id, review_results.revision_of(connection, job.id, number), note=UNDONE, **as_before
    )


def postpone_audit(connection: Connection, job: LockedJob) -> None:
    """The job is to be decided anew, which is too late once an auditor has it."""
    audit = connection.execute(select(reviews).where(_audit).with_for_update(key_share=True), {"job": job.id}).first()
    if audit is None:
        return
    if audit.state == State.ANSWERED or (audit.holder_id and audit.lease_expires_at > now()):
        raise ConflictError("It is too late to undo this answer: somebody else has taken the job up.")
    waiting = {"state": State.PENDING, "prior_revision": None, "deadline": None, "closed_at": None}
    connection.execute(_CHANGE_AUDIT, {"job": job.id, **waiting, **UNCLAIMED})


def author_of(connection: Connection, job: LockedJob, number: int) -> str | None:
    author_id: str | None = _revision(connection, job, number).author_id
    return author_id


def _open_audit(
    connection: Connection, job: LockedJob, project: Project, revision: int, decider_id: str | None
) -> None:
    scored = {"prior_revision": revision, "decider_id": decider_id}
    ready = {"state": State.OPEN, "opened_at": now(), "closed_at": None, "deadline": deadline_from_now(project)}
    connection.execute(_CHANGE_AUDIT, {"job": job.id, **scored, **ready, **UNCLAIMED})


def _revision(connection: Connection, job: LockedJob, number: int) -> Row[Any]:
    wanted = select(revision_rows).where(revision_rows.c.job_id == job.id, revision_rows.c.number == number)
    return connection.execute(wanted).one()
