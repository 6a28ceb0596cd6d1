"""Ending what nobody answered in time. Any number of processes may sweep at once."""

from sqlalchemy import Connection, bindparam, or_, select, update

from kenpin.review import blind, outcomes
from kenpin.store import projects
from kenpin.store.database import Database
from kenpin.store.ids import now
from kenpin.store.review_opening import UNCLAIMED, lock_job
from kenpin.store.tables.base import Time, constant
from kenpin.store.tables.reviews import Kind, Outcome, State, reviews, rounds

_JOBS_AT_ONCE = 25

_now = bindparam("now", type_=Time)
# Somebody who is at work on a review may finish it.
_overdue = (
    (reviews.c.state == constant(State.OPEN))
    & (reviews.c.deadline <= _now)
    & or_(reviews.c.holder_id.is_(None), reviews.c.lease_expires_at <= _now)
)
_undecided = (rounds.c.deadline <= _now) & (rounds.c.outcome == Outcome.DISPUTED)
_DUE = [
    select(table.c.job_id).where(condition).order_by(table.c.deadline).limit(_JOBS_AT_ONCE)
    for table, condition in ((reviews, _overdue), (rounds, _undecided))
]
_EXPIRE = (
    update(reviews)
    .where(reviews.c.job_id == bindparam("job"), _overdue)
    .values(state=State.EXPIRED, closed_at=_now, **UNCLAIMED)
    .returning(reviews.c.kind)
)
_STOP_WAITING = update(rounds).where(rounds.c.job_id == bindparam("job"), _undecided).values(deadline=None)


def sweep(db: Database) -> int:
    """Deal with some of the jobs that are overdue, and tell with how many."""
    with db.read() as connection:
        due = dict.fromkeys(job_id for query in _DUE for job_id in connection.scalars(query, {"now": now()}))
    for job_id in due:
        with db.write() as connection:
            _end(connection, job_id)
    return len(due)


def _end(connection: Connection, job_id: str) -> None:
    job, overdue = lock_job(connection, job_id), {"job": job_id, "now": now()}
    project = projects.get(connection, job.project)
    expired = set(connection.scalars(_EXPIRE, overdue))
    if Kind.BLIND in expired:
        blind.conclude_if_complete(connection, job, project)
    # A dispute stays open for an administrator, but the caller waits no longer.
    if Kind.REVIEW in expired or connection.execute(_STOP_WAITING, overdue).rowcount:
        outcomes.stop_waiting(connection, job, project)
