"""The drawn jobs of a period with their scores. What is not scored yet is scored on the way, so nothing lags."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import Row, Select, Text, cast, func, select
from sqlalchemy.exc import IntegrityError

from kenpin.shapes.detections import Detections
from kenpin.stats.quality.sample import Drawn
from kenpin.stats.quality.scoring import Score, score
from kenpin.stats.routing import urgency
from kenpin.store.audit_answers import audits, is_audit, looks_of
from kenpin.store.database import Database, upsert
from kenpin.store.ids import time_of
from kenpin.store.review_effort import among
from kenpin.store.tables.jobs import Status, jobs, predictions
from kenpin.store.tables.quality import audit_scores
from kenpin.store.tables.reviews import State, reviews

MOST_AUDITS = 6_000  # enough for shares to about a point, and quick to read

_stamp = func.coalesce(reviews.c.answer_id, cast(reviews.c.prior_revision, Text), "")
_SCORED = audits.outerjoin(
    audit_scores, (audit_scores.c.job_id == reviews.c.job_id) & (audit_scores.c.stamp == _stamp)
).add_columns(
    _stamp.label("stamp"),
    audit_scores.c.scored,
    jobs.c.source,
    reviews.c.policy_version,
    cast(predictions.c.reasons, Text),
    *predictions.c["model_id", "engine", "precision", "audit_probability", "audit_draw"],
)
_Scored = tuple[bool, Score | None, Score | None]
_decode = msgspec.msgpack.Decoder(_Scored).decode


@dataclass(slots=True)
class DrawnJob:
    drawn: Drawn
    state: str  # of its audit
    unusable: bool
    answer_id: str | None
    source: str | None
    build: tuple[str, ...]  # the model's id, the engine and the precision
    policy_version: int
    draw: float


def of_period(
    db: Database, project: str, since: datetime, until: datetime, source: str | None = None
) -> tuple[list[DrawnJob], float]:
    """The drawn jobs, and what share of them that is: past MOST_AUDITS, those with the lowest draws are taken."""
    within = (reviews.c.project == project) & among(reviews.c.job_id, since, until, source)
    with db.read() as connection:
        count = connection.execute(select(func.count()).where(within, is_audit)).scalar_one()
    share = min(MOST_AUDITS / count, 1) if count else 1
    # An audit's rank is its draw over its probability.
    rows, packed = _with_scores(db, _SCORED.where(within, reviews.c.rank < share).order_by(reviews.c.job_id))
    return [_drawn_job(row, scored, share) for row, scored in zip(rows, packed, strict=True)], share


def refresh(db: Database, job_ids: Sequence[str]) -> None:
    """Score those of these jobs that were drawn, ahead of the next look."""
    if job_ids:
        _with_scores(db, _SCORED.where(reviews.c.job_id.in_(job_ids)))


def _drawn_job(row: Sequence[Any], scored: bytes, share: float) -> DrawnJob:
    job_id, state, answer_id, _, status, doubt, _, _, source, version, reasons, *build, probability, draw = row
    by_person, model, delivered = _decode(scored)
    arrival, routed, final = time_of(job_id).timestamp(), reasons != "[]", state != State.PENDING
    drawn = Drawn(probability * share, arrival, routed, urgency(reasons, doubt), final, by_person, model, delivered)
    return DrawnJob(drawn, state, status == Status.FAILED, answer_id, source, tuple(build), version, draw)


def _with_scores(db: Database, statement: Select[Any]) -> tuple[Sequence[Row[Any]], list[bytes]]:
    with db.read() as connection:
        rows = connection.execute(statement).all()
        packed = [row.scored for row in rows]
        stale = [index for index, scored in enumerate(packed) if scored is None]
        looks = list(looks_of(connection, [rows[index] for index in stale]))
    if not stale:
        return rows, packed
    models = _scores([(each.model, each.answer) for each in looks])
    deliveries = _scores([(each.delivered, each.audit) for each in looks])
    for index, each, model, delivered in zip(stale, looks, models, deliveries, strict=True):
        packed[index] = msgspec.msgpack.encode((each.by_person, model, delivered))
    fresh = [{"job_id": rows[index].job_id, "stamp": rows[index].stamp, "scored": packed[index]} for index in stale]
    with suppress(IntegrityError), db.write(durable=False) as connection:  # A job may have been deleted meanwhile.
        new = upsert(connection, audit_scores)
        replace = {name: new.excluded[name] for name in ("stamp", "scored")}
        fresh.sort(key=lambda each: each["job_id"])  # so that two writers cannot deadlock
        connection.execute(new.on_conflict_do_update(index_elements=["job_id"], set_=replace), fresh)
    return rows, packed


def _scores(pairs: list[tuple[Detections | None, Detections | None]]) -> list[Score | None]:
    """Each result against its answer, where there are both."""
    whole = {
        n: (result, answer) for n, (result, answer) in enumerate(pairs) if result is not None and answer is not None
    }
    scores = dict(
        zip(whole, score([pair[0] for pair in whole.values()], [pair[1] for pair in whole.values()]), strict=True)
    )
    return [scores.get(n) for n in range(len(pairs))]
