"""How much waits for people, for how long, and how fast they work."""

from bisect import bisect
from collections import Counter, defaultdict
from datetime import date, datetime, time, timedelta
from statistics import median
from typing import Any
from zoneinfo import ZoneInfo

from fastapi import Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, func, select

from kenpin.store import projects
from kenpin.store.ids import first_id_at, now
from kenpin.store.projects import Project
from kenpin.store.review_opening import reviewers_of
from kenpin.store.review_results import standing_answers
from kenpin.store.tables.base import constant
from kenpin.store.tables.core import accounts
from kenpin.store.tables.reviews import Kind, Outcome, State, answers, reviews, rounds
from kenpin.web.access import Caller, PageProject, Store, api, pages
from kenpin.web.frame import render
from kenpin.web.schemas import Text

router = api(tag="Reviews")
backlog_pages = pages()

DAYS = 7


class Waiting(BaseModel):
    count: int = 0
    claimed: int = Field(0, description="Of those, how many somebody holds now.")
    due_in_a_day: int = 0
    oldest: datetime | None = Field(None, description="When the oldest was opened.")


class Day(BaseModel):
    date: date
    answered: int
    expired: int


class Throughput(BaseModel):
    reviewer: str
    answered: int
    median_seconds: float
    corrected_share: float | None = Field(description="Of the results shown to them, those in which they found errors.")
    unusable: int


class Backlog(BaseModel):
    project: str
    waiting: dict[Kind, Waiting]
    disputes: int
    reviewers: int = Field(description="The project's reviewers, and the administrators who have ever answered.")
    days: list[Day] = Field(description="The last seven days in the project's time zone, ending with today.")
    people: list[Throughput] = Field(description="Over those days. Answers that were undone do not count.")


@router.get("/reviews/backlog")
def get_backlog(caller: Caller, store: Store, project: Text | None = None) -> Backlog:
    """What waits, its age, and the recent throughput."""
    name = project or caller.home_project
    caller.require(name)
    with store.db.read() as connection:
        return backlog_of(connection, projects.get(connection, name))


@backlog_pages.get("/review/backlog")
def backlog_page(request: Request, project: PageProject, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        backlog = backlog_of(connection, project)
        exportable = connection.scalar(standing_answers.where(reviews.c.project == project.name).limit(1)) is not None
    return render(request, "backlog.html", backlog=backlog, exportable=exportable, now=now())


def backlog_of(connection: Connection, project: Project) -> Backlog:
    zone = ZoneInfo(project.time_zone)
    dates = [now().astimezone(zone).date() - timedelta(back) for back in reversed(range(DAYS))]
    starts = [datetime.combine(each, time(), zone) for each in dates]
    first_ids = [first_id_at(start) for start in starts]
    answered = connection.execute(
        select(
            *answers.c["id", "seconds", "found_error"], answers.c.objects.is_(None).label("unusable"), accounts.c.name
        )
        .select_from(answers)
        .join(reviews, (reviews.c.id == answers.c.review_id) & (reviews.c.answer_id == answers.c.id))
        .join(accounts, accounts.c.id == answers.c.author_id)
        .where(answers.c.id >= first_ids[0], reviews.c.project.concat("") == project.name)  # by time, not by project
    ).all()
    per_day, per_person = Counter(bisect(first_ids, row.id) - 1 for row in answered), defaultdict(list)
    for row in answered:
        per_person[row.name].append(row)
    expired = select(func.count()).where(reviews.c.state == constant(State.EXPIRED), reviews.c.project == project.name)
    since = [*(connection.execute(expired.where(reviews.c.closed_at >= start)).scalar_one() for start in starts), 0]
    disputed = select(func.count()).where(rounds.c.project == project.name, rounds.c.outcome == Outcome.DISPUTED)
    return Backlog(
        project=project.name,
        waiting=_waiting(connection, project),
        disputes=connection.execute(disputed).scalar_one(),
        reviewers=len(reviewers_of(connection, project.name)),
        days=[Day(date=each, answered=per_day[n], expired=since[n] - since[n + 1]) for n, each in enumerate(dates)],
        people=sorted((_throughput(*pair) for pair in per_person.items()), key=lambda each: -each.answered),
    )


def _waiting(connection: Connection, project: Project) -> dict[Kind, Waiting]:
    rows = connection.execute(
        select(
            reviews.c.kind,
            func.count().label("count"),
            func.count().filter(reviews.c.lease_expires_at > now()).label("claimed"),
            func.count().filter(reviews.c.deadline < now() + timedelta(days=1)).label("due_in_a_day"),
            func.min(reviews.c.opened_at).label("oldest"),
        )
        .where(reviews.c.state == constant(State.OPEN), reviews.c.project.concat("") == project.name)  # open ones only
        .group_by(reviews.c.kind)
    )
    return {kind: Waiting() for kind in Kind} | {Kind(row.kind): Waiting(**row._asdict()) for row in rows}


def _throughput(name: str, given: list[Row[*tuple[Any, ...]]]) -> Throughput:
    errors = [row.found_error for row in given if row.found_error is not None]
    return Throughput(
        reviewer=name,
        answered=len(given),
        median_seconds=median(row.seconds for row in given),
        corrected_share=sum(errors) / len(errors) if errors else None,
        unusable=sum(row.unusable for row in given),
    )
