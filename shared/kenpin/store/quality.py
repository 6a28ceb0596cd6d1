"""The quality report of a period: its estimates, their breakdowns, and the review work behind them."""

from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import date, datetime, time, timedelta
from typing import TypeVar
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from kenpin.shapes.arrays import Bools
from kenpin.stats.evaluation.matcher import DEFAULT_IOU
from kenpin.stats.quality import estimates
from kenpin.stats.quality.estimates import Accuracy, Graded, LabelAccuracy
from kenpin.stats.quality.sample import Sample
from kenpin.store import audit_scores, models, review_effort
from kenpin.store.audit_scores import DrawnJob
from kenpin.store.database import Database
from kenpin.store.projects import Project
from kenpin.store.review_effort import ReviewerAgreement, ReviewLoad
from kenpin.store.tables.reviews import State

MOST_GROUPS = 25
REFERENCE = "The reference is the reviewers' answers. What every reviewer overlooks is not counted as an error."
SHORTENED = "Retention has deleted older jobs, so the figures cover only the days that are kept."

_MOST_POINTS = 31
Key = TypeVar("Key", bound=Hashable)


class Stretch(BaseModel):
    first_day: date
    last_day: date
    model: Accuracy
    delivered: Accuracy


class SourceRow(BaseModel):
    source: str | None
    model: Accuracy
    delivered: Accuracy


class BuildRow(BaseModel):
    model_id: str
    name: str
    sha256: str
    engine: str
    precision: str
    model: Accuracy
    delivered: Accuracy


class LabelRow(BaseModel):
    label: str
    model: LabelAccuracy | None = Field(description="Null if the label is in none of the scored results and answers.")
    delivered: LabelAccuracy | None


class Coverage(BaseModel):
    drawn: int = Field(description="The jobs that were drawn for audit, and that this report reads.")
    share_read: float = Field(description="Under 1 if so many were drawn that a random part of them is enough.")
    answered: int = Field(description="Of their audits.")
    waiting: int
    expired: int
    unusable: int = Field(description="They have no result and no truth, so they are left out.")
    more_needed: int = Field(description="About how many more would give the model's figures to 5 points either way.")
    policy_versions: list[int] = Field(description="Each job is scored as it was answered, under its own version.")


class Quality(BaseModel):
    project: str
    first_day: date
    last_day: date
    time_zone: str
    reference: str = REFERENCE
    iou: float = DEFAULT_IOU
    model: Accuracy = Field(description="The model's own results, before any review.")
    delivered: Accuracy = Field(description="The final results, as they stood before their audit.")
    delivered_by_model: Accuracy = Field(description="The part of `delivered` that no person had seen.")
    delivered_by_people: Accuracy = Field(description="The part that a person decided, audited by someone else.")
    audits: Coverage
    review: ReviewLoad
    agreement: ReviewerAgreement
    over_time: list[Stretch]
    labels: list[LabelRow] = Field(description="The most frequent first.")
    sources: list[SourceRow] = Field(description=f"The {MOST_GROUPS} with the most audits. `source` asks for another.")
    builds: list[BuildRow]
    notices: list[str]


def report(db: Database, project: Project, first_day: date, last_day: date, source: str | None = None) -> Quality:
    zone = ZoneInfo(project.time_zone)

    def start_of(day: date) -> datetime:
        return datetime.combine(day, time(), zone)

    since = project.whole_since(start_of(first_day))
    until = max(since, start_of(last_day + timedelta(1)))
    drawn, share = audit_scores.of_period(db, project.name, since, until, source)
    usable = [job for job in drawn if not job.unusable]
    sample = Sample([job.drawn for job in usable])
    model, delivered = Graded.model(sample), Graded.delivered(sample)
    overall = model.overall()

    def both(among: Bools) -> dict[str, Accuracy]:
        return {"model": Graded.model(sample, among).overall(), "delivered": Graded.delivered(sample, among).overall()}

    def within(first: date, last: date) -> Bools:
        start, end = start_of(first).timestamp(), start_of(last + timedelta(1)).timestamp()
        return (start <= sample.arrival) & (sample.arrival < end)

    shortened = [SHORTENED] if since > start_of(first_day) else []
    coverage = _coverage(drawn, share, sample, overall)
    with db.read() as connection:
        return Quality(
            project=project.name,
            first_day=first_day,
            last_day=last_day,
            time_zone=project.time_zone,
            model=overall,
            delivered=delivered.overall(),
            delivered_by_model=Graded.delivered(sample, ~sample.by_person, estimates.NO_MODEL_RESULTS).overall(),
            delivered_by_people=Graded.delivered(sample, sample.by_person, estimates.NO_PEOPLE_RESULTS).overall(),
            audits=coverage,
            review=review_effort.load(connection, project, since, until, source),
            agreement=review_effort.agreement(connection, project, since, until, source),
            over_time=[
                Stretch(first_day=first, last_day=last, **both(within(first, last)))
                for first, last in _stretches(first_day, last_day)
            ],
            labels=_labels(model.by_label(), delivered.by_label()),
            sources=[SourceRow(source=name, **both(rows)) for name, rows in _groups([job.source for job in usable])],
            builds=[_build(connection, key, both(rows)) for key, rows in _groups([job.build for job in usable])],
            notices=shortened + _notices(coverage, project),
        )


def _coverage(drawn: Sequence[DrawnJob], share: float, sample: Sample, model: Accuracy) -> Coverage:
    states = Counter(job.state for job in drawn if not job.unusable)
    return Coverage(
        drawn=len(drawn),
        share_read=share,
        answered=states[State.ANSWERED],
        waiting=states[State.OPEN] + states[State.PENDING],
        expired=states[State.EXPIRED],
        unusable=len(drawn) - len(sample),
        more_needed=estimates.more_audits_needed(model),
        policy_versions=sorted({job.policy_version for job in drawn}),
    )


def _notices(coverage: Coverage, project: Project) -> list[str]:
    more = coverage.more_needed
    notices = {
        "The policy draws no jobs for audit, and only audits measure accuracy.": not project.policy.audit_rate,
        f"There are too few audits for firm figures: about {more:,} more are needed.": more,
    }
    return [notice for notice, applies in notices.items() if applies]


def _stretches(first_day: date, last_day: date) -> list[tuple[date, date]]:
    """Days, or runs of whole weeks that end on the last day."""
    days = (last_day - first_day).days + 1
    length = 1 if days <= _MOST_POINTS else 7 * -(-days // (7 * _MOST_POINTS))
    ends = [last_day - timedelta(back) for back in range(0, days, length)]
    return [(max(end - timedelta(length - 1), first_day), end) for end in reversed(ends)]


def _groups(keys: Sequence[Key]) -> list[tuple[Key, Bools]]:
    number = {key: index for index, (key, _) in enumerate(Counter(keys).most_common(MOST_GROUPS))}
    group = np.array([number.get(key, -1) for key in keys])
    return [(key, group == index) for key, index in number.items()]


def _labels(model: dict[str, LabelAccuracy], delivered: dict[str, LabelAccuracy]) -> list[LabelRow]:
    rows = [LabelRow(label=name, model=model.get(name), delivered=delivered.get(name)) for name in model | delivered]
    return sorted(rows, key=lambda row: (-(row.model.objects if row.model else 0), row.label))


def _build(connection: Connection, key: tuple[str, ...], figures: dict[str, Accuracy]) -> BuildRow:
    model_id, engine, precision = key
    model = models.get(connection, model_id)
    return BuildRow(
        model_id=model_id, name=model.name, sha256=model.sha256, engine=engine, precision=precision, **figures
    )
