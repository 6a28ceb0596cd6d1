"""The jobs that wait for the model."""

from dataclasses import dataclass

import structlog
from sqlalchemy import Connection, bindparam, select, update

from kenpin.store import leases, revisions
from kenpin.store.database import ring
from kenpin.store.signals import Queue
from kenpin.store.tables.base import constant
from kenpin.store.tables.jobs import Status, jobs

MAX_ATTEMPTS = 3

log = structlog.get_logger(__name__)


@dataclass(frozen=True, slots=True)
class Claim:
    id: str
    project: str
    source: str | None
    batch_id: str | None
    expected_counts: dict[str, int] | None
    labelling: bool
    lease_id: str
    request_id: str | None


_next = select(jobs.c.id).where(jobs.c.status == constant(Status.QUEUED)).order_by(jobs.c.bulk, jobs.c.id).limit(1)
_CLAIM = (
    update(jobs)
    .where(jobs.c.id == _next.with_for_update(skip_locked=True).scalar_subquery())
    .values(status=Status.RUNNING, lease_id=bindparam("lease"), attempts=jobs.c.attempts + 1)
    .returning(*(jobs.c[name] for name in Claim.__slots__))
)
_held = (jobs.c.id == bindparam("job")) & (jobs.c.lease_id == bindparam("lease"))
_STILL_HELD = select(jobs.c.id).where(_held).with_for_update(key_share=True)


def claim(connection: Connection, lease_id: str) -> Claim | None:
    """Commit this before the work starts, so that an image that kills its worker has used up an attempt."""
    row = connection.execute(_CLAIM, {"lease": lease_id}).first()
    return Claim(*row) if row else None


def still_held(connection: Connection, job: Claim) -> bool:
    """Lock the job, unless it has passed to another worker."""
    return connection.scalar(_STILL_HELD, {"job": job.id, "lease": job.lease_id}) is not None


def put_back(connection: Connection, job: Claim) -> None:
    """Return a job whose attempt failed through no fault of its own, and forgive the attempt wherever it is now."""
    unanswered = (jobs.c.id == job.id) & jobs.c.status.in_([Status.QUEUED, Status.RUNNING]) & (jobs.c.attempts > 0)
    connection.execute(update(jobs).where(unanswered).values(attempts=jobs.c.attempts - 1))
    unclaimed = update(jobs).where(_held).values(status=Status.QUEUED, lease_id=None)
    connection.execute(unclaimed, {"job": job.id, "lease": job.lease_id})


def recover_abandoned(connection: Connection) -> None:
    """Queue again the jobs whose workers are gone, or fail those that have used up their attempts."""
    running = (jobs.c.status != constant(Status.DONE)) & (jobs.c.status == constant(Status.RUNNING))
    abandoned = select(jobs.c.id, jobs.c.request_id, jobs.c.attempts).where(running, leases.is_lost(jobs.c.lease_id))
    for job_id, request_id, attempts in connection.execute(abandoned.with_for_update(skip_locked=True)).all():
        log.warning("job lost its worker", job_id=job_id, request_id=request_id, attempt=attempts)
        if attempts >= MAX_ATTEMPTS:
            revisions.fail(connection, job_id, f"The worker crashed or ran out of time {attempts} times on this image.")
        else:
            connection.execute(update(jobs).where(jobs.c.id == job_id).values(status=Status.QUEUED, lease_id=None))
            ring(connection, Queue.INFERENCE)
