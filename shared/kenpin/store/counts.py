"""Counts per label, beside the model's own, grouped by day, source, reference or image."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, Text, case, cast, func, literal, null, select, union_all

from kenpin.errors import KenpinError
from kenpin.store.database import Database
from kenpin.store.ids import first_id_at, time_of
from kenpin.store.tables.base import constant
from kenpin.store.tables.jobs import Decider, Status, detections, jobs, predictions, revisions
from kenpin.store.tables.tallies import AMOUNTS, tallies
from kenpin.store.tallies import QUARTER_SECONDS, quarter_of

_GROUPS_AT_ONCE = 501  # the longest page, and the one that tells that there is more
_NO_TEXT = cast(null(), Text)


class Grouping(StrEnum):
    DAY = "day"
    SOURCE = "source"
    REFERENCE = "reference"
    IMAGE = "image"
    TOTAL = "total"


class LabelCount(BaseModel):
    model_count: int = Field(description="What the model counted.", examples=[5])
    final_count: int = Field(description="What the newest results count, after any review.", examples=[6])
    provisional_count: int = Field(description="The part of `final_count` that still waits for review.")


class CountedImage(BaseModel):
    filename: str | None
    reference: str | None
    source: str | None
    status: Status
    decided_by: Decider | None
    capped: bool | None = Field(description="The model reached a detection cap, so its counts may be too low.")
    created_at: datetime


class Group(BaseModel):
    key: str | None = Field(
        description="The day, source, reference or job id. Null for jobs without one, and for the total.",
        examples=["2026-04-01"],
    )
    provisional: bool = Field(False, description="Some images wait for the model or a reviewer, so counts may change.")
    images: int = Field(0, description="Images that are counted, with or without objects.")
    provisional_images: int = Field(0, description="Those of them that wait for review.")
    waiting_images: int = Field(0, description="Not counted: the model has yet to answer.")
    failed_images: int = Field(0, description="Not counted: failed, or found unusable.")
    labels: dict[str, LabelCount] = {}
    image: CountedImage | None = Field(None, description="Only when grouped by image.")


@dataclass(frozen=True)
class Scope:
    """The jobs to count. A job belongs to the day on which it was sent, and both days are included."""

    project: str
    zone: ZoneInfo
    first_day: date
    last_day: date
    label: str | None = None
    source: str | None = None
    reference: str | None = None
    batch_id: str | None = None

    def times(self) -> tuple[datetime, datetime]:
        day_after = self.last_day + timedelta(days=1)
        return datetime.combine(self.first_day, time(), self.zone), datetime.combine(day_after, time(), self.zone)

    def of_jobs(self) -> list[ColumnElement[bool]]:
        # Spelt out, because PostgreSQL's one plan for a range of any width reads every job in it.
        start, end = (literal(first_id_at(moment), literal_execute=True) for moment in self.times())
        exact = {name: getattr(self, name) for name in ("project", "source", "reference", "batch_id")}
        sent = [jobs.c.id >= start, jobs.c.id < end, ~jobs.c.labelling]
        return [*sent, *(jobs.c[name] == text for name, text in exact.items() if text)]

    def of_tallies(self) -> list[ColumnElement[bool]]:
        start, end = map(quarter_of, self.times())
        conditions = [tallies.c.project == self.project, tallies.c.quarter >= start, tallies.c.quarter < end]
        if self.source:
            conditions.append(tallies.c.source == self.source)
        if self.label:
            conditions.append(tallies.c.label.is_(None) | (tallies.c.label == self.label))
        return conditions


def groups(db: Database, scope: Scope, by: Grouping, after: str | None = None) -> Iterator[Group]:
    """The groups that have jobs, in the order of their keys. They are read a few at a time, as they are wanted.

    `after` is the last key already seen, with "" for the null key.
    """
    match by:
        case Grouping.DAY:
            return _days(db, scope, after)
        case Grouping.IMAGE:
            return _images(db, scope, after or "")
        case Grouping.REFERENCE:
            return _references(db, scope, after)
    found = _totals(db, scope, by_source=by == Grouping.SOURCE)
    return (found[key] for key in sorted(found, key=lambda key: key or "") if after is None or (key or "") > after)


def _days(db: Database, scope: Scope, after: str | None) -> Iterator[Group]:
    try:
        day = max(scope.first_day, date.fromisoformat(after) + timedelta(days=1)) if after else scope.first_day
    except (ValueError, OverflowError) as error:
        raise KenpinError("The cursor is not one of counts by day.") from error
    while day <= scope.last_day:
        if (first := _first_moment(db, replace(scope, first_day=day))) is None:
            return
        day = max(day, first.astimezone(scope.zone).date())
        for group in _totals(db, replace(scope, first_day=day, last_day=day)).values():
            group.key = day.isoformat()
            yield group
        day += timedelta(days=1)


def _first_moment(db: Database, scope: Scope) -> datetime | None:
    """Of a job or of a running total, which outlives the jobs that retention deletes."""
    with db.read() as connection:
        job_id = connection.scalar(select(func.min(jobs.c.id)).where(*scope.of_jobs()))
        moments = [time_of(job_id)] if job_id else []
        if not (scope.reference or scope.batch_id):
            quarter = connection.scalar(select(func.min(tallies.c.quarter)).where(*scope.of_tallies()))
            moments += [datetime.fromtimestamp(quarter * QUARTER_SECONDS, UTC)] if quarter else []
    return min(moments, default=None)


def _references(db: Database, scope: Scope, after: str | None) -> Iterator[Group]:
    if after is None:
        yield from _totals(db, scope, unreferenced=True).values()
    listed = select(jobs.c.reference).where(*scope.of_jobs()).distinct().order_by(jobs.c.reference)
    while True:
        with db.read() as connection:
            keys = connection.scalars(listed.where(jobs.c.reference > (after or "")).limit(_GROUPS_AT_ONCE)).all()
        if not keys:
            return
        found = _gather(db, *_from_jobs(scope, jobs.c.reference, jobs.c.reference.in_(keys)))
        yield from (found[key] for key in keys if key in found)
        after = keys[-1]


def _images(db: Database, scope: Scope, after: str) -> Iterator[Group]:
    # Subqueries, because for a join PostgreSQL would read these tables from their start for every page.
    newest = (revisions.c.job_id == jobs.c.id) & (revisions.c.number == jobs.c.revision)
    decided_by = select(revisions.c.decided_by).where(newest).scalar_subquery().label("decided_by")
    capped = select(predictions.c.capped).where(predictions.c.job_id == jobs.c.id).scalar_subquery().label("capped")
    listed = select(jobs, decided_by, capped).order_by(jobs.c.id).limit(_GROUPS_AT_ONCE)
    while True:
        with db.read() as connection:
            rows = connection.execute(listed.where(*scope.of_jobs(), jobs.c.id > after)).all()
        if not rows:
            return
        found = _gather(db, *_from_jobs(scope, jobs.c.id, jobs.c.id.in_([row.id for row in rows])))
        for row in rows:
            if group := found.get(row.id):
                group.image = CountedImage.model_validate(row, from_attributes=True)
                yield group
        after = rows[-1].id


def _totals(
    db: Database, scope: Scope, *, by_source: bool = False, unreferenced: bool = False
) -> dict[str | None, Group]:
    """From the running totals, unless the scope is finer than they are."""
    key, narrowed = jobs.c.source if by_source else None, [jobs.c.reference.is_(None)] if unreferenced else []
    if scope.reference or scope.batch_id:
        return _gather(db, *_from_jobs(scope, key, *narrowed))
    sums = [func.sum(tallies.c[name]) for name in AMOUNTS]
    tallied = _grouped(tallies.c.source if by_source else None, tallies.c.label, *sums, 0, 0).where(*scope.of_tallies())
    # The first condition lets the index of unsettled jobs serve.
    untallied = [
        jobs.c.status != constant(Status.DONE),
        jobs.c.status.in_([Status.QUEUED, Status.RUNNING, Status.FAILED]),
    ]
    images, _ = _from_jobs(scope, key, *narrowed, *untallied)
    return _gather(db, tallied.where(~tallies.c.has_reference) if unreferenced else tallied, images)


def _from_jobs(
    scope: Scope, key: ColumnElement[str] | None, *narrowed: ColumnElement[bool]
) -> tuple[Select[*tuple[Any, ...]], Select[*tuple[Any, ...]]]:
    """The images, and the objects."""

    def number(condition: ColumnElement[bool]) -> ColumnElement[int]:
        return func.count(case((condition, 1)))

    counted, in_review = jobs.c.status.in_([Status.IN_REVIEW, Status.DONE]), jobs.c.status == Status.IN_REVIEW
    waiting, failed = jobs.c.status.in_([Status.QUEUED, Status.RUNNING]), jobs.c.status == Status.FAILED
    models, newest = detections.c.revision == 1, detections.c.revision == jobs.c.revision
    images = _grouped(key, None, number(counted), number(in_review), 0, 0, 0, number(waiting), number(failed))
    objects = (
        _grouped(key, detections.c.label, 0, 0, number(models), number(newest), number(newest & in_review), 0, 0)
        .join_from(jobs, detections, detections.c.job_id == jobs.c.id)
        .where(counted, models | newest, *([detections.c.label == scope.label] if scope.label else []))
    )
    return images.where(*scope.of_jobs(), *narrowed), objects.where(*scope.of_jobs(), *narrowed)


def _grouped(
    key: ColumnElement[str] | None, label: ColumnElement[str] | None, *amounts: Any
) -> Select[*tuple[Any, ...]]:
    """Rows of key, label, the tallies' `AMOUNTS`, waiting images and failed images."""
    shown = [_NO_TEXT if column is None else column for column in (key, label)]
    return select(*shown, *amounts).group_by(*(column for column in (key, label) if column is not None))


def _gather(db: Database, *parts: Select[*tuple[Any, ...]]) -> dict[str | None, Group]:
    """One statement sees one moment, so a job that moves on meanwhile is counted exactly once."""
    found: defaultdict[str | None, Group] = defaultdict(lambda: Group(key=None, labels={}))
    with db.read() as connection:
        rows = connection.execute(union_all(*parts)).all()
    for key, label, *amounts in sorted(rows, key=lambda row: row[1] or ""):
        if not any(amounts):
            continue
        images, provisional_images, model, final, provisional, waiting, failed = map(int, amounts)
        group = found[key]
        if label is not None:
            group.labels[label] = LabelCount(model_count=model, final_count=final, provisional_count=provisional)
            continue
        group.key = key
        group.images += images
        group.provisional_images += provisional_images
        group.waiting_images += waiting
        group.failed_images += failed
        group.provisional = bool(group.provisional_images or group.waiting_images)
    return found
