"""Blind answers that differ, for an administrator to decide."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from fastapi import Query, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from kenpin.errors import ConflictError
from kenpin.review import blind
from kenpin.review.schemas import DrawnObject, Verdict
from kenpin.shapes.boxes import box_iou
from kenpin.store import jobs, projects, review_results
from kenpin.store.accounts import Account
from kenpin.store.job_views import Job
from kenpin.store.tables.jobs import Status
from kenpin.store.tables.jobs import jobs as job_rows
from kenpin.store.tables.reviews import Outcome, reviews, rounds
from kenpin.web.access import Caller, PageProject, Store, api, pages
from kenpin.web.frame import render
from kenpin.web.schemas import Page, Paging, Text

if TYPE_CHECKING:
    from kenpin.stats.agreement import Consensus

router = api(tag="Reviews")
dispute_pages = pages()


class DisputeQuery(Paging):
    project: Text | None = None
    batch_id: Text | None = None


class DisputedJob(BaseModel):
    job_id: str
    project: str
    reference: str | None
    filename: str | None
    created_at: datetime
    caller_waits: bool = Field(description="The job has no final result yet.")
    image_url: str


class BlindAnswer(Verdict):
    author: str


class Vote(DrawnObject):
    answer: int = Field(description="Its position in `answers`.")


class Difference(BaseModel):
    kinds: list[str] = Field(description="Any of `presence`, `outline` and `label`.")
    outcome: str = Field(description="`kept` or `dropped` by the majority, or `unresolved`.")
    votes: list[Vote]
    consensus: DrawnObject | None = Field(description="What the majority makes of it, if it is kept.")


class Dispute(DisputedJob):
    width: int
    height: int
    answers: list[BlindAnswer]
    agreed: list[DrawnObject] = Field(description="What all drew alike, fused.")
    differences: list[Difference] = Field(description="Empty if fewer than two found the image usable.")


_DISPUTED = (
    select(*rounds.c["job_id", "project"], *job_rows.c["reference", "filename", "created_at", "width", "height"])
    .add_columns((job_rows.c.status == Status.IN_REVIEW).label("caller_waits"))
    .add_columns(select(reviews.c.id).where(reviews.c.job_id == rounds.c.job_id).limit(1).label("review_id"))
    .join_from(rounds, job_rows)
    .where(rounds.c.outcome == Outcome.DISPUTED)
    .order_by(rounds.c.job_id)
)


@router.get("/reviews/disputes")
def list_disputes(query: Annotated[DisputeQuery, Query()], caller: Caller, store: Store) -> Page[DisputedJob]:
    """The jobs whose blind answers differ, the oldest first."""
    name = query.project or caller.home_project
    caller.require(name)
    with store.db.read() as connection:
        return _page(connection, projects.get(connection, name).name, query)


@router.get("/reviews/disputes/{job_id}")
def get_dispute(job_id: str, caller: Caller, store: Store) -> Dispute:
    """The answers to one job, with what they agree on and where they differ. 409 unless they are in dispute."""
    with store.db.read() as connection:
        return _dispute(connection, job_id, caller)


@router.post("/reviews/disputes/{job_id}/decide")
def decide_dispute(job_id: str, body: Verdict, caller: Caller, store: Store) -> Job:
    """Settle a dispute. The decision becomes the job's final revision."""
    with store.db.write() as connection:
        blind.adjudicate(connection, job_id, caller, body)
        return jobs.get(connection, job_id)


@dispute_pages.get("/review/backlog/disputes")
def disputes_page(
    request: Request, project: PageProject, caller: Caller, store: Store, batch_id: str = "", after: str = ""
) -> HTMLResponse:
    """The oldest dispute, or the next after a job."""
    with store.db.read() as connection:
        found = _page(connection, project.name, DisputeQuery(batch_id=batch_id[:99], cursor=after[:99], limit=99))
        dispute = _dispute(connection, found.items[0].job_id, caller) if found.items else None
    return render(request, "dispute.html", dispute=dispute, left=found, batch_id=batch_id, after=after)


def _page(connection: Connection, project: str, query: DisputeQuery) -> Page[DisputedJob]:
    wanted = _DISPUTED.where(rounds.c.project == project, rounds.c.job_id > (query.cursor or ""))
    if query.batch_id:
        wanted = wanted.where(job_rows.c.batch_id == query.batch_id)
    found = [DisputedJob(**_fields(row)) for row in connection.execute(wanted.limit(query.limit + 1))]
    return Page[DisputedJob].of(found, query.limit, lambda each: each.job_id)


def _dispute(connection: Connection, job_id: str, caller: Account) -> Dispute:
    caller.require(blind.round_of(connection, job_id).project)
    given = blind.answers_to(connection, job_id)
    row = connection.execute(_DISPUTED.where(rounds.c.job_id == job_id)).first()
    if row is None:
        raise ConflictError("The answers to this job are not in dispute.")
    consensus = blind.consensus_of(given)
    agreed, differences = _taken_apart(consensus, [each.author_id for each in given]) if consensus else ([], [])
    answers = [
        BlindAnswer(author=each.author, objects=each.objects, unusable=each.objects is None, note=each.note)
        for each in given
    ]
    return Dispute(**_fields(row), answers=answers, agreed=agreed, differences=differences)


def _taken_apart(consensus: "Consensus", authors: Sequence[str]) -> tuple[list[DrawnObject], list[Difference]]:
    """The objects of a consensus that were unanimous, and each conflict with the object that it gave, if any."""
    fused = consensus.fused
    objects = [DrawnObject.model_validate(each) for each in review_results.as_objects(fused)]
    unanimous, differences = np.ones(len(objects), bool), []
    for conflict in consensus.conflicts:
        votes = [Vote(answer=authors.index(vote.annotator), label=vote.label, box=vote.box) for vote in conflict.votes]
        kept = None
        if conflict.outcome == "kept":
            closeness = box_iou(fused.boxes[:, None], np.array([vote.box for vote in votes])).sum(axis=1)
            closeness += np.isin(fused.labels, [vote.label for vote in votes]) * 0.5
            index = int(np.argmax(np.where(unanimous, closeness, -1)))
            unanimous[index], kept = False, objects[index]
        differences.append(Difference(kinds=conflict.kinds, outcome=conflict.outcome, votes=votes, consensus=kept))
    return [objects[index] for index in np.flatnonzero(unanimous)], differences


def _fields(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    return row._asdict() | {"image_url": f"/v1/reviews/{row.review_id}/image"}
