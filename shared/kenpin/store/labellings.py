"""From a batch of photos to a test set, by way of blind answers. The review queue collects and settles those."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, case, func, select, update

from kenpin.errors import ConflictError, KenpinError, NotFoundError
from kenpin.store import accounts, batches, review_opening, runs
from kenpin.store.accounts import Account
from kenpin.store.database import Database, upsert
from kenpin.store.ids import new_id, now
from kenpin.store.runs import Run
from kenpin.store.signals import Queue
from kenpin.store.tables import core
from kenpin.store.tables.batches import refused_files
from kenpin.store.tables.core import Role
from kenpin.store.tables.datasets import datasets
from kenpin.store.tables.jobs import Status, jobs
from kenpin.store.tables.labellings import labellings
from kenpin.store.tables.reviews import Kind, Outcome, State, reviews, rounds, sightings

_NO_HURRY = timedelta(days=365)
_JOBS_AT_ONCE = 25


class Photos(BaseModel):
    """How many photos are in each state. The agreed and the adjudicated make the test set."""

    waiting: int = Field(0, description="For answers.")
    disputed: int = Field(0, description="For an administrator's decision.")
    agreed: int = 0
    adjudicated: int = 0
    unusable: int = Field(0, description="People could not tell from them, or they are no readable images.")
    unanswered: int = Field(0, description="Fewer than two people answered them blind.")

    @property
    def total(self) -> int:
        return sum(self.model_dump().values())

    @property
    def why_not_ready(self) -> str | None:
        if self.waiting:
            return "Some photos still wait for answers. Wait for them, or stop waiting."
        if self.disputed:  # They are the hard ones, so a set without them would flatter any model.
            return "Some photos are in dispute. Decide them first."
        return None if self.agreed + self.adjudicated else "No photo has labels from two people."


class ReviewerProgress(BaseModel):
    name: str | None = Field(description="Null: answers that any reviewer may give.")
    answered: int
    waiting: int


class Labelling(BaseModel):
    id: str
    project: str
    name: str = Field(examples=["dock-3 spring"])
    status: Literal["collecting", "adjudicating", "ready", "freezing", "frozen"]
    batch_id: str
    answers_each: int
    photos: Photos
    reviewers: list[ReviewerProgress]
    run: Run | None = Field(description="The last attempt to freeze it.")
    dataset_id: str | None = Field(description="The test set, once it is frozen.")
    created_at: datetime


# The state of a job, as a field of `Photos`. Only what two people settled has labels, whatever a deadline did.
STATE = case(
    (jobs.c.status == Status.FAILED, "unusable"),
    (rounds.c.outcome == Outcome.COLLECTING, "waiting"),
    (rounds.c.outcome.in_([Outcome.DISPUTED, Outcome.AGREED, Outcome.ADJUDICATED]), rounds.c.outcome),
    else_="unanswered",
)
_ALL = select(labellings, datasets.c.id.label("dataset_id")).outerjoin(datasets, datasets.c.id == labellings.c.run_id)


def candidates(connection: Connection, project: str) -> list[Account]:
    """Those who may review in a project."""
    rows = connection.execute(accounts.active.where(core.accounts.c.role != Role.CLIENT).order_by("name"))
    return [account for account in map(Account.model_validate, rows) if account.may_use(project)]


def start(
    db: Database, project: str, batch_id: str, reviewers: int | Sequence[str], name: str | None, author_id: str
) -> Labelling:
    """Send each photo of a batch to so many reviewers, or to these. If it breaks off, the same call completes it."""
    with db.read() as connection:
        batch = batches.get(connection, batch_id)
        if batch.project != project:
            raise NotFoundError(f"There is no batch '{batch_id}'.")
        if batch.status == "open":
            raise ConflictError("The batch still takes files. Close it first.")
        if connection.scalar(select(labellings.c.id).where(labellings.c.batch_id == batch_id)):
            raise ConflictError("This batch has been sent for labelling already.")
        if seen := _seen_by_too_many(connection, batch_id, _asked(connection, project, reviewers)):
            raise ConflictError(
                f"For {seen:,} of the photos, fewer than two of the reviewers have not seen the result. "
                "Those are the doubtful ones, and a set without them would flatter any model. Choose other reviewers."
            )
        photos = connection.execute(select(jobs).where(jobs.c.batch_id == batch_id).order_by(jobs.c.id)).all()
    if not photos:
        raise KenpinError("The batch has no usable photo.")
    for first in range(0, len(photos), _JOBS_AT_ONCE):
        with db.write() as connection:
            for job in photos[first : first + _JOBS_AT_ONCE]:
                caller_waits = not job.labelling and job.status != Status.DONE
                review_opening.open_blind(connection, job.id, reviewers, None if caller_waits else now() + _NO_HURRY)
    row = {
        "id": new_id(),
        "project": project,
        "name": name or batch.name or f"{batch.created_at:%Y-%m-%d}",
        "batch_id": batch_id,
        "answers_each": reviewers if isinstance(reviewers, int) else len(set(reviewers)),
    }
    with db.write() as connection:
        made = upsert(connection, labellings).values(**row, author_id=author_id, created_at=now())
        connection.execute(made.on_conflict_do_nothing())
        return _labelling(connection, connection.execute(_ALL.where(labellings.c.batch_id == batch_id)).one())


def get(connection: Connection, labelling_id: str) -> Labelling:
    row = connection.execute(_ALL.where(labellings.c.id == labelling_id)).first()
    if row is None:
        raise NotFoundError(f"There is no labelling '{labelling_id}'.")
    return _labelling(connection, row)


def newest_first(connection: Connection, project: str, before: str | None = None, limit: int = 50) -> list[Labelling]:
    wanted = _ALL.where(labellings.c.project == project, *([labellings.c.id < before] if before else []))
    rows = connection.execute(wanted.order_by(labellings.c.id.desc()).limit(limit)).all()
    return [_labelling(connection, row) for row in rows]


def stop_waiting(connection: Connection, labelling: Labelling) -> None:
    """Bring the deadline of the missing answers forward. The review service then settles each photo as it stands."""
    in_batch = reviews.c.job_id.in_(select(jobs.c.id).where(jobs.c.batch_id == labelling.batch_id))
    missing = update(reviews).where(in_batch, reviews.c.kind == Kind.BLIND, reviews.c.state == State.OPEN)
    connection.execute(missing.values(deadline=now()))


def freeze(connection: Connection, labelling_id: str, author_id: str) -> Labelling:
    """Queue the making of the test set, unless that has been done."""
    connection.execute(select(labellings.c.id).where(labellings.c.id == labelling_id).with_for_update())
    labelling = get(connection, labelling_id)
    if labelling.status in ("freezing", "frozen"):
        return labelling
    if reason := labelling.photos.why_not_ready:
        raise ConflictError(reason)
    stop_waiting(connection, labelling)  # for answers to photos that turned out unreadable
    run = runs.start(
        connection, labelling.project, Queue.METRICS, "labelled_set", {}, author_id=author_id, subject=labelling.id
    )
    connection.execute(update(labellings).where(labellings.c.id == labelling_id).values(run_id=run.id))
    return get(connection, labelling_id)


def _asked(connection: Connection, project: str, reviewers: int | Sequence[str]) -> set[str]:
    """The ids of those named or, for a number, of all who may answer."""
    if not isinstance(reviewers, int):
        return {accounts.get(connection, name).id for name in reviewers}
    able = {person.id for person in candidates(connection, project)}
    if reviewers > len(able):
        raise KenpinError(f"Only {len(able)} may review in this project. Add people, or ask for fewer answers.")
    return able


def _seen_by_too_many(connection: Connection, batch_id: str, people: set[str]) -> int:
    """How many photos of a batch can no longer get two blind answers from these people."""
    seen = (
        select(jobs.c.id)
        .select_from(jobs.join(sightings).outerjoin(rounds, rounds.c.job_id == jobs.c.id))
        .where(jobs.c.batch_id == batch_id, STATE == "unanswered", sightings.c.saw_result)
        .where(sightings.c.account_id.in_(people))
        .group_by(jobs.c.id)
        .having(func.count() > len(people) - 2)
    )
    return len(connection.scalars(seen).all())


def _labelling(connection: Connection, row: Row[Any]) -> Labelling:
    states = select(STATE.label("state")).select_from(jobs.outerjoin(rounds)).where(jobs.c.batch_id == row.batch_id)
    state = states.subquery().c.state
    photos = Photos.model_validate(dict(connection.execute(select(state, func.count()).group_by(state)).all()))
    photos.unusable += connection.execute(
        select(func.count()).where(refused_files.c.batch_id == row.batch_id)
    ).scalar_one()
    run = runs.get(connection, row.run_id) if row.run_id else None
    stages = {
        "frozen": row.dataset_id,
        "freezing": run and not run.finished_at,
        "collecting": photos.waiting,
        "adjudicating": photos.disputed,
    }
    status = next((stage for stage, holds in stages.items() if holds), "ready")
    found = {"photos": photos, "reviewers": _reviewers(connection, row.batch_id), "run": run, "status": status}
    return Labelling.model_validate(row._asdict() | found)


def _reviewers(connection: Connection, batch_id: str) -> list[ReviewerProgress]:
    answered, waiting = reviews.c.state == State.ANSWERED, reviews.c.state == State.OPEN
    who, name = case((answered, reviews.c.holder_id), else_=reviews.c.assignee_id), core.accounts.c.name
    rows = connection.execute(
        select(name, func.count().filter(answered), func.count().filter(waiting, jobs.c.status != Status.FAILED))
        .select_from(jobs.join(reviews).outerjoin(core.accounts, core.accounts.c.id == who))
        .where(jobs.c.batch_id == batch_id, reviews.c.kind == Kind.BLIND)
        .group_by(name)
        .order_by(name.nulls_last())
    )
    return [ReviewerProgress(name=who, answered=done, waiting=left) for who, done, left in rows if who or left]
