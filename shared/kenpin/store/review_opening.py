"""Putting a job before people. Whoever changes a job's reviews locks the job first."""

import random
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, insert, select, update

from kenpin.errors import KenpinError, NotFoundError
from kenpin.stats.routing import MOST_URGENT, RANDOM_FIRST, Routing, urgency
from kenpin.store import accounts, projects
from kenpin.store.accounts import Account
from kenpin.store.ids import new_id, now
from kenpin.store.job_queue import Claim
from kenpin.store.projects import Project
from kenpin.store.tables import core
from kenpin.store.tables.core import Role
from kenpin.store.tables.jobs import Status, jobs
from kenpin.store.tables.reviews import Kind, Outcome, State, answers, reviews, rounds, sightings

UNCLAIMED = {"holder_id": None, "lease": None, "lease_expires_at": None, "claimed_at": None}

_HOUR = 3600
_NOBODY_WAITS = _IN_BATCH = -4  # hours ahead
_INSERT = insert(reviews)
_LOCK = select(jobs).where(jobs.c.id == bindparam("job")).with_for_update(key_share=True)
_ROUND = select(rounds.c.outcome).where(rounds.c.job_id == bindparam("job"))


def lock_job(connection: Connection, job_id: str) -> Row[Any]:
    job = connection.execute(_LOCK, {"job": job_id}).first()
    if job is None:
        raise NotFoundError(f"There is no job '{job_id}'.")
    return job


def deadline_from_now(project: Project) -> datetime:
    return now() + timedelta(hours=project.policy.deadline_hours)


def open_for_result(
    connection: Connection, job: Claim, project: Project, routing: Routing, audit_rank: float | None
) -> None:
    """Open what the model's result calls for. `audit_rank` is uniform, and None unless the job was drawn for audit."""
    policy, routed = project.policy, bool(routing.reasons)
    sampled = random.random() < policy.second_opinion_rate
    if not (routed or sampled or audit_rank is not None):
        return
    goes_first = policy.audit_rate > 0 and random.random() < RANDOM_FIRST
    hours_ahead = MOST_URGENT if goes_first else urgency(routing.reasons, routing.doubt)
    rank = _rank(hours_ahead if routed else _NOBODY_WAITS, in_batch=job.batch_id is not None)
    deadline = deadline_from_now(project)
    earlier_round = connection.scalar(_ROUND, {"job": job.id})
    blind = earlier_round == Outcome.COLLECTING
    if sampled and not earlier_round and len(reviewers_of(connection, project.name)) >= policy.second_opinion_reviewers:
        seats = [None] * policy.second_opinion_reviewers
        _open_round(connection, job.id, project, seats, rank, deadline, sampled=True)
        blind = True
    ready = {"prior_revision": 1, "deadline": deadline}
    if routed:
        state = ready | ({"state": State.CANCELLED, "closed_at": now()} if blind else {})
        connection.execute(_INSERT, _review(job.id, project, Kind.REVIEW, rank) | state)
    if audit_rank is not None:
        state = {"state": State.PENDING} if routed or blind else ready
        connection.execute(_INSERT, _review(job.id, project, Kind.AUDIT, audit_rank) | state)


def open_blind(
    connection: Connection, job_id: str, reviewers: int | Sequence[str], deadline: datetime | None = None
) -> bool:
    """Send a job, even one still queued, to so many reviewers, or to these (ids or names), in place of its review.

    Those named who have seen its result are left out. False if that leaves fewer than two, or if the job has failed
    or has had a blind round.
    """
    job = lock_job(connection, job_id)
    seats = [None] * reviewers if isinstance(reviewers, int) else _named(connection, reviewers, job.project)
    if len(seats) < 2:
        raise KenpinError("A blind round needs at least two different reviewers.")
    knowing = select(sightings.c.account_id).where(sightings.c.job_id == job_id, sightings.c.saw_result)
    informed = set(connection.scalars(knowing))
    unaware = [seat for seat in seats if seat not in informed]
    if len(unaware) < 2 or job.status == Status.FAILED or connection.scalar(_ROUND, {"job": job_id}):
        return False
    unanswered = update(reviews).where(reviews.c.job_id == job_id, reviews.c.state == State.OPEN).values(UNCLAIMED)
    connection.execute(unanswered.where(reviews.c.kind == Kind.REVIEW).values(state=State.CANCELLED, closed_at=now()))
    connection.execute(unanswered.where(reviews.c.kind == Kind.AUDIT).values(state=State.PENDING, deadline=None))
    project = projects.get(connection, job.project)
    rank = _rank(_NOBODY_WAITS, in_batch=True)
    _open_round(connection, job_id, project, unaware, rank, deadline or deadline_from_now(project), sampled=False)
    return True


def reviewers_of(connection: Connection, project: str) -> list[Account]:
    """Those who can be counted on to review: its reviewers, and the administrators who have ever answered."""
    role, has_answered = core.accounts.c.role, exists().where(answers.c.author_id == core.accounts.c.id)
    rows = connection.execute(accounts.active.where((role == Role.REVIEWER) | (role == Role.ADMIN) & has_answered))
    return [account for account in map(Account.model_validate, rows) if account.may_use(project)]


def _rank(hours_ahead: float, in_batch: bool) -> float:
    """The time of arrival, shifted by a bounded amount: the urgent overtake, but nothing is overtaken for ever."""
    return now().timestamp() - _HOUR * (hours_ahead + _IN_BATCH * in_batch)


def _named(connection: Connection, reviewers: Sequence[str], project: str) -> list[str]:
    people = [accounts.get(connection, each) for each in reviewers]
    for person in people:
        if person.role == Role.CLIENT or not person.may_use(project):
            raise KenpinError(f"'{person.name}' may not review in project '{project}'.")
    return list(dict.fromkeys(person.id for person in people))


def _open_round(
    connection: Connection,
    job_id: str,
    project: Project,
    seats: Sequence[str | None],
    rank: float,
    deadline: datetime,
    *,
    sampled: bool,
) -> None:
    begun = {"job_id": job_id, "project": project.name, "outcome": Outcome.COLLECTING}
    connection.execute(insert(rounds), begun | {"sampled": sampled, "deadline": deadline})
    rows = [_review(job_id, project, Kind.BLIND, rank) | {"assignee_id": seat, "deadline": deadline} for seat in seats]
    connection.execute(_INSERT, rows)


def _review(job_id: str, project: Project, kind: Kind, rank: float) -> dict[str, object]:
    subject = {"job_id": job_id, "project": project.name, "policy_version": project.policy_version}
    return {"id": new_id(), "kind": kind, "state": State.OPEN, "rank": rank, "opened_at": now(), **subject}
