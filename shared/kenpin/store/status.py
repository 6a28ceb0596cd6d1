"""What waits and who works on it. It is read from the database, so it is the same from every process."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Select, func, select

from kenpin.store.ids import first_id_at, now, time_of
from kenpin.store.signals import Queue
from kenpin.store.tables.base import constant
from kenpin.store.tables.core import leases
from kenpin.store.tables.events import DeliveryState, Kind, deliveries, events, webhooks
from kenpin.store.tables.jobs import Status, jobs
from kenpin.store.tables.reviews import Kind as ReviewKind
from kenpin.store.tables.reviews import State, reviews
from kenpin.store.tables.runs import RunStatus, runs

RECENTLY = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class Backlog:
    waiting: int
    oldest: timedelta | None


@dataclass(frozen=True, slots=True)
class Heartbeat:
    queue: str
    host: str
    pid: int
    started_at: datetime
    silence: timedelta


def backlogs(connection: Connection) -> dict[str, Backlog]:
    """Of each worker's queue, of the batches that wait behind single photos, and of the reviewers."""
    queued = select(func.count(), func.min(jobs.c.id)).where(jobs.c.status == constant(Status.QUEUED))
    unfinished = select(func.count(), func.min(runs.c.id)).where(
        runs.c.finished_at.is_(None), runs.c.status == RunStatus.QUEUED
    )
    statements: dict[str, Select[Any, Any]] = {
        Queue.INFERENCE: queued.where(~jobs.c.bulk),
        "batches": queued.where(jobs.c.bulk),
        "review": select(func.count(), func.min(reviews.c.id)).where(
            reviews.c.state == constant(State.OPEN), reviews.c.kind != constant(ReviewKind.AUDIT)
        ),
        Queue.DELIVERY: select(func.count(), func.min(deliveries.c.event_id)).where(
            deliveries.c.state == constant(DeliveryState.PENDING),
            deliveries.c.lease_id.is_(None),
            deliveries.c.webhook_id.in_(select(webhooks.c.id).where(~webhooks.c.paused)),
        ),
        Queue.METRICS: unfinished.where(runs.c.queue == Queue.METRICS),
        Queue.TRAINING: unfinished.where(runs.c.queue == Queue.TRAINING),
    }
    found = {name: connection.execute(statement).one() for name, statement in statements.items()}
    return {name: Backlog(count, first and now() - time_of(first)) for name, (count, first) in found.items()}


def heartbeats(connection: Connection, lease_seconds: int) -> list[Heartbeat]:
    """Of the living workers."""
    moment, lease = now(), timedelta(seconds=lease_seconds)
    living = select(leases).where(leases.c.expires_at > moment).order_by(leases.c.queue, leases.c.host, leases.c.pid)
    return [
        Heartbeat(row.queue, row.host, row.pid, time_of(row.id), max(moment + lease - row.expires_at, timedelta()))
        for row in connection.execute(living)
    ]


def recent_events(connection: Connection) -> dict[tuple[str, str], int]:
    """By project and kind."""
    kinds = (events.c.project, events.c.kind)
    counted = select(*kinds, func.count()).where(events.c.id >= first_id_at(now() - RECENTLY)).group_by(*kinds)
    return {(project, kind): count for project, kind, count in connection.execute(counted)}


def recent_answer_seconds(connection: Connection, most: int = 1000) -> list[float]:
    """From acceptance to the model's answer, for the latest single photos, in rising order."""
    answers = (
        select(events.c.id, events.c.job_id)
        .join(jobs)
        .where(events.c.id >= first_id_at(now() - RECENTLY), events.c.revision == 1, ~jobs.c.bulk)
        .where(events.c.kind.in_([Kind.FINAL, Kind.PROVISIONAL]))
        .order_by(events.c.id.desc())
        .limit(most)
    )
    return sorted((time_of(event) - time_of(job)).total_seconds() for event, job in connection.execute(answers))
