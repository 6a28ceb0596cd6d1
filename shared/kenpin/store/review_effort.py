"""How much people reviewed in a period, and how well they agreed."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, exists, func, select

from kenpin.stats.estimate import Estimate
from kenpin.store import review_sets
from kenpin.store.ids import first_id_at
from kenpin.store.projects import Project
from kenpin.store.tables.base import constant
from kenpin.store.tables.jobs import jobs
from kenpin.store.tables.reviews import Kind, reviews, rounds
from kenpin.store.tables.tallies import tallies
from kenpin.store.tallies import quarter_of

MOST_ROUNDS = 200
NO_SECOND_OPINIONS = "no job has had a second opinion"


class ReviewLoad(BaseModel):
    jobs: int = Field(description="Those with a result.")
    reviewed: int = Field(description="Those that the policy sent to review. Audits and second opinions come on top.")
    share: float | None
    waiting: int = Field(description="The jobs whose result is not final yet.")


class ReviewerAgreement(BaseModel):
    """Corrected for chance: 1 is perfect and 0 is chance."""

    images: int = Field(description=f"The period's last {MOST_ROUNDS} second opinions, less those with one answer.")
    detection: Estimate
    classification: Estimate
    localisation: Estimate


def load(connection: Connection, project: Project, since: datetime, until: datetime, source: str | None) -> ReviewLoad:
    totals = select(*(func.coalesce(func.sum(each), 0) for each in tallies.c["images", "provisional_images"])).where(
        tallies.c.project == project.name,
        tallies.c.quarter.between(quarter_of(since), quarter_of(until) - 1),
        tallies.c.label.is_(None),
        *([tallies.c.source == source] if source else []),
    )
    answered, waiting = map(int, connection.execute(totals).one())
    routed = select(func.count()).where(reviews.c.project == project.name, reviews.c.kind == constant(Kind.REVIEW))
    reviewed = connection.execute(routed.where(among(reviews.c.job_id, since, until, source))).scalar_one()
    share = min(reviewed / answered, 1) if answered else None  # A job found unusable was reviewed, but has no result.
    return ReviewLoad(jobs=answered, reviewed=reviewed, share=share, waiting=waiting)


def agreement(
    connection: Connection, project: Project, since: datetime, until: datetime, source: str | None
) -> ReviewerAgreement:
    drawn = select(rounds.c.job_id).where(rounds.c.project == project.name, rounds.c.sampled)
    last = drawn.where(among(rounds.c.job_id, since, until, source)).order_by(rounds.c.job_id.desc())
    job_ids = connection.scalars(last.limit(MOST_ROUNDS)).all()
    answers = review_sets.blind_answers(connection, project, reviews.c.job_id.in_(job_ids))
    if len(answers.answers) == len({each.image for each in answers.answers}):
        none = Estimate.undefined(NO_SECOND_OPINIONS)
        return ReviewerAgreement(images=0, detection=none, classification=none, localisation=none)
    from kenpin.stats.agreement import measure_agreement

    found = measure_agreement(answers)
    return ReviewerAgreement(
        images=found.coverage.measured,
        detection=found.detection,
        classification=found.classification,
        localisation=found.localisation.sigma,
    )


def among(job_id: ColumnElement[str], since: datetime, until: datetime, source: str | None) -> ColumnElement[bool]:
    """That a job arrived in a period and, if one is named, from a source."""
    within = (job_id >= first_id_at(since)) & (job_id < first_id_at(until))
    its = jobs.alias("its")
    return within & exists().where(its.c.id == job_id, its.c.source == source) if source else within
