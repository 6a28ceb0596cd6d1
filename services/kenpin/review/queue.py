"""Handing reviews out, each to one person at a time."""

import random
import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, exists, func, or_, select, update

from kenpin.errors import ConflictError, NotFoundError
from kenpin.store import projects
from kenpin.store.accounts import Account
from kenpin.store.database import upsert
from kenpin.store.ids import now
from kenpin.store.projects import Project
from kenpin.store.review_opening import UNCLAIMED
from kenpin.store.tables.base import Id, Time, constant
from kenpin.store.tables.core import accounts
from kenpin.store.tables.jobs import jobs
from kenpin.store.tables.reviews import Kind, State, reviews, sightings

MAX_HELD = 50
SKIP_LASTS = timedelta(hours=1)

Review = Row[Any]

_me, _now = bindparam("me", type_=Id), bindparam("now", type_=Time)
_open = reviews.c.state == constant(State.OPEN)
_blind = reviews.c.kind == constant(Kind.BLIND)
_sibling = reviews.alias("sibling")


def _first(*conditions: ColumnElement[bool]) -> Select[Any]:
    # Scalar subqueries stay one index probe a row, where a planner may turn NOT EXISTS into a join and a sort.
    other_look = select(_sibling.c.id).where(_sibling.c.job_id == reviews.c.job_id, _sibling.c.holder_id == _me)
    barred = select(sightings.c.job_id).where(
        sightings.c.job_id == reviews.c.job_id,
        sightings.c.account_id == _me,
        (sightings.c.skipped_until > _now) | sightings.c.saw_result & _blind,
    )
    return (
        select(reviews)
        .where(_open, reviews.c.project == bindparam("project"), *conditions)
        .where(func.coalesce(reviews.c.deadline, _now) > _now)  # keeps the planner off the index of deadlines
        .where(or_(reviews.c.holder_id.is_(None), reviews.c.lease_expires_at <= _now))
        .where(or_(reviews.c.assignee_id.is_(None), reviews.c.assignee_id == _me))
        .where(func.coalesce(other_look.scalar_subquery(), reviews.c.id) == reviews.c.id)
        .where(barred.scalar_subquery().is_(None))
        .order_by(reviews.c.rank)
        .limit(1)
        .with_for_update(skip_locked=True, key_share=True, of=reviews)
    )


_has_result = exists().where(jobs.c.id == reviews.c.job_id, jobs.c.revision.is_not(None))
_FIRST_AUDIT = _first(reviews.c.kind == constant(Kind.AUDIT), reviews.c.decider_id.is_distinct_from(_me))
_FIRST_OTHER = _first(reviews.c.kind != constant(Kind.AUDIT), ~_blind | _has_result)
_LOCK_PERSON = select(accounts.c.id).where(accounts.c.id == _me).with_for_update(key_share=True)
_HELD = select(reviews).where(_open, reviews.c.holder_id == _me, reviews.c.lease_expires_at > _now)
_BY_ID = select(reviews).where(reviews.c.id == bindparam("review"))
_LOCKED = _BY_ID.with_for_update(key_share=True)
_CHANGE = update(reviews).where(reviews.c.id == bindparam("review")).returning(reviews)


def claim(connection: Connection, person: Account, among: Sequence[Project]) -> Review | None:
    """The next review of these projects that this person may do."""
    connection.execute(_LOCK_PERSON, {"me": person.id})  # or two calls at once could get two looks at one job
    if len(held_by(connection, person)) >= MAX_HELD:
        raise ConflictError(f"You hold {MAX_HELD} reviews, which is the limit. Submit or release one first.")
    draw = random.random()
    audits_due = [project for project in among if draw < project.policy.audit_share]
    for lane, served in ((_FIRST_AUDIT, audits_due), (_FIRST_OTHER, among), (_FIRST_AUDIT, among)):
        asking = {"me": person.id, "now": now()}
        heads = [
            (head, project)
            for project in served
            if (head := connection.execute(lane, asking | {"project": project.name}).first())
        ]
        if heads:
            review, project = min(heads, key=lambda pair: pair[0].rank)
            return _hand_over(connection, review, person, project)
    return None


def held_by(connection: Connection, person: Account) -> list[Review]:
    held = connection.execute(_HELD, {"me": person.id, "now": now()})
    return sorted(held, key=lambda review: review.claimed_at)


def get(connection: Connection, review_id: str, person: Account, *, lock: bool = False) -> Review:
    review = connection.execute(_LOCKED if lock else _BY_ID, {"review": review_id}).first()
    if review is None:
        raise NotFoundError(f"There is no review '{review_id}'.")
    person.require(review.project)
    return review


def change(connection: Connection, review: Review, **columns: object) -> Review:
    return connection.execute(_CHANGE, {"review": review.id, **columns}).one()


def require_lease(review: Review, person: Account, lease: str) -> None:
    """A lease that has run out is good until somebody else takes the review."""
    if review.state == State.EXPIRED:
        raise ConflictError("The lease was lost: this review reached its deadline.")
    if (review.holder_id, review.lease) != (person.id, lease):
        raise ConflictError("The lease was lost: this review was released, or has passed to somebody else.")


def renew(connection: Connection, review_id: str, person: Account, lease: str) -> Review:
    """Past the deadline a lease runs out but is not extended, so that an idle editor cannot hold a job back."""
    review = _still_open(connection, review_id, person, lease)
    if review.deadline <= now():
        return review
    return change(connection, review, lease_expires_at=lease_end(projects.get(connection, review.project)))


def release(connection: Connection, review_id: str, person: Account, lease: str, *, skip: bool = False) -> None:
    """Give a review back, to its old place in the queue. A skipped job avoids this person for a while."""
    review = change(connection, _still_open(connection, review_id, person, lease), **UNCLAIMED)
    if skip:
        mine = update(sightings).where(sightings.c.job_id == review.job_id, sightings.c.account_id == person.id)
        connection.execute(mine.values(skipped_until=now() + SKIP_LASTS))


def lease_end(project: Project) -> datetime:
    return now() + timedelta(seconds=project.policy.lease_seconds)


def new_lease() -> str:
    return secrets.token_urlsafe(16)


def _still_open(connection: Connection, review_id: str, person: Account, lease: str) -> Review:
    review = get(connection, review_id, person, lock=True)
    require_lease(review, person, lease)
    if review.state != State.OPEN:
        raise ConflictError("This review has been answered.")
    return review


def _hand_over(connection: Connection, review: Review, person: Account, project: Project) -> Review:
    seen = upsert(connection, sightings)
    knows = {"saw_result": sightings.c.saw_result | seen.excluded.saw_result}
    connection.execute(
        seen.on_conflict_do_update(index_elements=list(sightings.primary_key), set_=knows),
        {"job_id": review.job_id, "account_id": person.id, "saw_result": review.kind != Kind.BLIND},
    )
    lease = review.lease if review.holder_id == person.id else new_lease()
    held = {"holder_id": person.id, "lease": lease, "lease_expires_at": lease_end(project), "claimed_at": now()}
    return change(connection, review, **held)
